#include "src/verify/tally.hpp"

#include <algorithm>
#include <cmath>

namespace scanify {
namespace {

/// Stands for minus infinity, which JSON lacks.
constexpr long double kLowestSnrDb = -999;

}  // namespace

void Tally::add(const Difference& found, const Allowance& allowance, std::optional<int64_t> sample) {
  if (found.absolute > total_.absolute) sample_with_largest_ = sample;
  if (found.unequal > most_unequal_) sample_with_most_ = sample;
  most_unequal_ = std::max(most_unequal_, found.unequal);
  tolerance_ = std::max(tolerance_, allowance.tolerance);

  total_.absolute = std::max(total_.absolute, found.absolute);
  total_.relative = std::max(total_.relative, found.relative);
  total_.scale = std::max(total_.scale, found.scale);
  total_.least_tolerance = std::max(total_.least_tolerance, found.least_tolerance);
  total_.signal += found.signal;
  total_.noise += found.noise;
  total_.elements += found.elements;
  total_.unequal += found.unequal;
  total_.past_the_limit += found.past_the_limit;
  total_.unjudged += found.unjudged;
  total_.has_finite_values |= found.has_finite_values;
  total_.has_fractions |= found.has_fractions;
  if (total_.mismatch.empty()) total_.mismatch = found.mismatch;
}

OutputReport Tally::report(const std::string& name) const {
  OutputReport report{name, total_.absolute, total_.relative, tolerance_, total_.mismatch, total_.scale};
  if (total_.noise > 0) {
    report.snr_db = static_cast<double>(std::max(10 * std::log10(total_.signal / total_.noise), kLowestSnrDb));
  }
  if (total_.elements > 0 && !total_.has_fractions) {
    report.agreement = 1 - (static_cast<double>(total_.unequal) / static_cast<double>(total_.elements));
  }
  report.worst_sample = report.agreement ? sample_with_most_ : sample_with_largest_;
  return report;
}

}  // namespace scanify
