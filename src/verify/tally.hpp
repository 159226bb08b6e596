#pragma once

#include "scanify/report.hpp"
#include "src/verify/difference.hpp"

namespace scanify {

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
