#pragma once

#include <compare>
#include <map>
#include <set>
#include <vector>

namespace scanify::native {

/// A quantity that a polynomial does not look into, such as a state or a gate.
struct Variable {
  int id = 0;
  bool is_zero_or_one = false;  // Then it equals its square.

  auto operator<=>(const Variable&) const = default;
};

/// A sum of products, multiplied out. So `n + z*(h - n)` and `(1 - z)*n + z*h` are equal.
class Polynomial {
 public:
  using Factors = std::vector<Variable>;  // Sorted.

  Polynomial(double number = 0) { add({}, number); }     // NOLINT(*-explicit-constructor): for writing equations
  Polynomial(Variable variable) { add({variable}, 1); }  // NOLINT(*-explicit-constructor)

  /// Each has its coefficient, which is not 0.
  const std::map<Factors, double>& terms() const { return terms_; }
  double coefficient(const Factors& factors) const;
  std::set<Variable> variables() const;
  /// What the variable is multiplied by.
  Polynomial factor_of(Variable variable) const;
  /// Puts a number in the place of the variable.
  Polynomial with(Variable variable, double number) const;

  friend Polynomial operator+(Polynomial a, const Polynomial& b);
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b);
  friend Polynomial operator/(const Polynomial& a, double divisor);
  friend Polynomial operator-(const Polynomial& a, const Polynomial& b) { return a + (b * -1); }
  friend bool operator==(const Polynomial&, const Polynomial&) = default;

 private:
  void add(const Factors& factors, double coefficient);

  std::map<Factors, double> terms_;
};

}  // namespace scanify::native
