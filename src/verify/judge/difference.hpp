#pragma once

#include "scanify/report.hpp"
#include "src/runtime/runtime.hpp"
#include "src/verify/judge/allowance.hpp"

namespace scanify {

/// How one run's value differs from the original's.
struct Difference {
  double absolute = 0;
  double relative = 0;
  double scale = 0;
  double least_tolerance = 0;  // The smallest --tolerance that the values pass.
  long double signal = 0;      // The sum of the squares of the original's finite elements.
  long double noise = 0;       // The same for the differences in those elements.
  int64_t elements = 0;
  int64_t unequal = 0;
  int64_t past_the_limit = 0;         // Elements that differ by more than is allowed.
  int64_t unjudged = 0;               // Elements that were excused, because a rounding moves the original as far.
  bool has_finite_values = false;     // Whether there was anything finite to compare.
  bool has_fractions = false;         // Whether either value has any. One with none may hold classes.
  std::map<double, int64_t> classes;  // How often the original has each whole number.
  std::string mismatch;               // Such as "is 2 instead of 3 at [0]". It is empty if they agree.

  /// Whether the types and shapes agree, and the values do not.
  bool is_in_values() const { return !mismatch.empty() && past_the_limit > 0; }
};

/// `nudged` is what the original gives for inputs that differ by a rounding.
Difference difference(const List& expected, const List& actual, const Allowance& allowance,
                      const std::vector<List>& nudged = {});

/// The largest finite difference. It gives nothing unless the lists have the same types and shapes.
std::optional<double> largest_distance(const List& a, const List& b);
/// The largest finite one.
double largest_magnitude(const List& list);

inline Type element_type(const List& list) { return list.empty() ? Type::unknown : list[0].type(); }

/// The differences of one output or layer, over all runs.
class Tally {
 public:
  void add(const Difference& found, const Allowance& allowance, std::optional<int64_t> sample);

  /// The sums and the largest figures, with the first mismatch.
  const Difference& total() const { return total_; }
  OutputReport report(const std::string& name) const;

 private:
  Difference total_;
  double tolerance_ = 0;
  std::optional<int64_t> sample_with_largest_;
  std::optional<int64_t> sample_with_most_;
  int64_t most_unequal_ = 0;
};

}  // namespace scanify
