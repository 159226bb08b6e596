#include "src/emit/native/polynomial.hpp"

#include <algorithm>

namespace scanify::native {

void Polynomial::add(const Factors& factors, double coefficient) {
  double& sum = terms_[factors];
  sum += coefficient;
  if (sum == 0) terms_.erase(factors);
}

double Polynomial::coefficient(const Factors& factors) const {
  const auto found = terms_.find(factors);
  return found != terms_.end() ? found->second : 0;
}

std::set<Variable> Polynomial::variables() const {
  std::set<Variable> variables;
  for (const auto& [factors, coefficient] : terms_) variables.insert(factors.begin(), factors.end());
  return variables;
}

Polynomial Polynomial::factor_of(Variable variable) const {
  Polynomial factor;
  for (const auto& [factors, coefficient] : terms_) {
    Factors others = factors;
    const auto found = std::ranges::find(others, variable);
    if (found == others.end()) continue;
    others.erase(found);
    factor.add(others, coefficient);
  }
  return factor;
}

Polynomial Polynomial::with(Variable variable, double number) const {
  Polynomial result;
  for (const auto& [factors, coefficient] : terms_) {
    Factors others = factors;
    double product = coefficient;
    for (size_t count = std::erase(others, variable); count > 0; --count) product *= number;
    result.add(others, product);
  }
  return result;
}

Polynomial operator+(Polynomial a, const Polynomial& b) {
  for (const auto& [factors, coefficient] : b.terms_) a.add(factors, coefficient);
  return a;
}

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  const auto is_idle_square = [](Variable first, Variable second) { return first == second && first.is_zero_or_one; };
  Polynomial product;
  for (const auto& [left, left_coefficient] : a.terms_) {
    for (const auto& [right, right_coefficient] : b.terms_) {
      Polynomial::Factors factors;
      std::ranges::merge(left, right, std::back_inserter(factors));
      factors.erase(std::ranges::unique(factors, is_idle_square).begin(), factors.end());
      product.add(factors, left_coefficient * right_coefficient);
    }
  }
  return product;
}

Polynomial operator/(const Polynomial& a, double divisor) {
  Polynomial quotient;
  for (const auto& [factors, coefficient] : a.terms_) quotient.add(factors, coefficient / divisor);
  return quotient;
}

}  // namespace scanify::native
