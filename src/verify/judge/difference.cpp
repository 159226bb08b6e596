#include "src/verify/judge/difference.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/runtime/feeds.hpp"

namespace scanify {
namespace {

using Reals = std::vector<double>;

/// A few nudged runs are a small sample of what rounding does, so the original's own movement counts this many times.
constexpr double kMovementFactor = 4;
constexpr double kMaskedLogit = -1e4;
/// With more different values than this, none is common.
constexpr size_t kMostClasses = 1024;

Ints position(int64_t index, const Shape& shape) {
  Ints place(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) place[axis] = index % shape[axis];
  return place;
}

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : INFINITY;
}

Reals distances(Reals a, const Reals& b) {
  std::ranges::transform(a, b, a.begin(), distance);
  return a;
}

double largest_finite(const Reals& values) {
  double largest = 0;
  for (const double value : values) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return largest;
}

/// The text is empty if the lists have the same types and shapes.
std::string difference_in_form(const List& expected, const List& actual) {
  if (expected.size() != actual.size()) {
    return fmt::format("has {} instead of {}", counted(actual.size(), "item"), expected.size());
  }
  for (size_t at = 0; at < expected.size(); ++at) {
    const std::string place = expected.size() > 1 ? fmt::format(" in item {}", at) : "";
    if (expected[at].type() != actual[at].type()) {
      return fmt::format("is {} instead of {}{}", name_of(actual[at].type()), name_of(expected[at].type()), place);
    }
    if (expected[at].shape() != actual[at].shape()) {
      return fmt::format("has the shape {} instead of {}{}", shape_text(actual[at].shape()),
                         shape_text(expected[at].shape()), place);
    }
  }
  return "";
}

/// Gives for each element the furthest that a nudge moved it.
Reals movements(const Reals& wanted, const List& nudged) {
  Reals furthest(wanted.size());
  for (const Tensor& run : nudged) {
    std::ranges::transform(furthest, distances(to_reals(run), wanted), furthest.begin(), std::ranges::max);
  }
  return furthest;
}

/// An element is unsteady if a nudge moves it about as far as the limit. Returns how many are, if that explains the
/// differences, and else 0.
/// In a chaotic layer a few elements sit still in every nudged run by chance, so one in a hundred may go unexplained.
/// If those are half of the steady ones, the rest prove nothing either, and all count as unsteady.
int64_t excused_elements(const Reals& gaps, const Reals& moved, double limit) {
  if (std::ranges::max(gaps) > kMovementFactor * std::ranges::max(moved)) return 0;
  int64_t unsteady = 0;
  int64_t unexplained = 0;
  for (size_t at = 0; at < gaps.size(); ++at) {
    if (kMovementFactor * moved[at] > limit) {
      ++unsteady;
    } else if (gaps[at] > limit) {
      ++unexplained;
    }
  }
  if (unexplained > unsteady / 100) return 0;
  const int64_t steady = std::ssize(gaps) - unsteady;
  return steady > 2 * unexplained ? unsteady : std::ssize(gaps);
}

void count_class(double value, int64_t count, Difference& result) {
  if (result.classes.size() < kMostClasses || result.classes.contains(value)) result.classes[value] += count;
}

void measure(const Reals& wanted, const Reals& gaps, Difference& result) {
  if (const double largest = std::ranges::max(gaps); largest > 0) {
    const double size = largest_finite(wanted);
    result.absolute = std::max(result.absolute, largest);
    result.relative = std::max(result.relative, size > 0 ? largest / size : INFINITY);
    double scale = 1;
    for (size_t at = 0; at < gaps.size(); ++at) {
      if (gaps[at] > 0 && std::isfinite(wanted[at])) scale = std::max(scale, std::abs(wanted[at]));
    }
    result.least_tolerance = std::max(result.least_tolerance, largest / scale);
  }
  for (size_t at = 0; at < gaps.size(); ++at) {
    // A mask such as -1e9 that comes through unchanged would drown out all else.
    if (!std::isfinite(wanted[at]) || (gaps[at] == 0 && wanted[at] <= kMaskedLogit)) continue;
    result.signal += static_cast<long double>(wanted[at]) * wanted[at];
    result.noise += static_cast<long double>(gaps[at]) * gaps[at];
  }
  result.unequal += std::ranges::count_if(gaps, [](double gap) { return gap > 0; });
}

/// Adds to `result`, and returns the item's mismatch.
std::string add_item(const Tensor& expected, const Tensor& actual, const Allowance& allowance, const List& nudged,
                     Difference& result) {
  if (expected.size() == 0) return "";
  const Reals wanted = to_reals(expected);
  const Reals got = to_reals(actual);
  Reals gaps = distances(wanted, got);
  measure(wanted, gaps, result);
  result.has_fractions |= !all_whole(wanted) || !all_whole(got);
  for (size_t at = 0; !result.has_fractions && at < wanted.size(); ++at) count_class(wanted[at], 1, result);
  double magnitude = 0;
  for (size_t at = 0; at < gaps.size(); ++at) {
    const double size = std::isfinite(wanted[at]) ? std::abs(wanted[at]) : 0;
    if (gaps[at] <= allowance.rounding * size) gaps[at] = 0;
    if (gaps[at] > 0) magnitude = std::max(magnitude, size);
  }
  const double limit = allowance.limit(magnitude);
  const auto worst = std::ranges::max_element(gaps) - gaps.begin();
  result.scale = std::max(result.scale, allowance.scale(magnitude));
  result.elements += expected.size();
  result.past_the_limit += std::ranges::count_if(gaps, [&](double gap) { return gap > limit; });
  result.has_finite_values =
      result.has_finite_values || std::ranges::any_of(wanted, [](double x) { return std::isfinite(x); });

  if (gaps[worst] <= limit) {
    // A double does not hold every 64-bit integer.
    const bool must_be_equal = !is_floating(expected.type()) && limit == 0;
    return must_be_equal && expected.bytes() != actual.bytes() ? "differs in its last digits" : "";
  }
  const int64_t excused = excused_elements(gaps, movements(wanted, nudged), limit);
  result.unjudged += excused;
  if (excused > 0) return "";
  return fmt::format("is {:.9g} instead of {:.9g} at {}", got[worst], wanted[worst],
                     shape_text(position(worst, expected.shape())));
}

/// Stands for minus infinity, which JSON lacks.
constexpr long double kLowestSnrDb = -999;

}  // namespace

Difference difference(const List& expected, const List& actual, const Allowance& allowance,
                      const std::vector<List>& nudged) {
  Difference result{.mismatch = difference_in_form(expected, actual)};
  if (!result.mismatch.empty()) return {.has_finite_values = true, .mismatch = result.mismatch};
  for (size_t at = 0; at < expected.size(); ++at) {
    List nudged_items;
    for (const List& run : nudged) {
      if (difference_in_form(expected, run).empty()) nudged_items.push_back(run[at]);
    }
    const std::string mismatch = add_item(expected[at], actual[at], allowance, nudged_items, result);
    if (result.mismatch.empty() && !mismatch.empty()) {
      result.mismatch = expected.size() > 1 ? fmt::format("{} in item {}", mismatch, at) : mismatch;
    }
  }
  return result;
}

std::optional<double> largest_distance(const List& a, const List& b) {
  if (!difference_in_form(a, b).empty()) return std::nullopt;
  double largest = 0;
  for (size_t at = 0; at < a.size(); ++at) {
    largest = std::max(largest, largest_finite(distances(to_reals(a[at]), to_reals(b[at]))));
  }
  return largest;
}

double largest_magnitude(const List& list) {
  double largest = 0;
  for (const Tensor& tensor : list) largest = std::max(largest, largest_finite(to_reals(tensor)));
  return largest;
}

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
  for (const auto& [value, count] : found.classes) count_class(value, count, total_);
  if (total_.mismatch.empty()) total_.mismatch = found.mismatch;
}

OutputReport Tally::report(const std::string& name) const {
  OutputReport report{name, total_.absolute, total_.relative, tolerance_, total_.mismatch, total_.scale};
  if (total_.noise > 0) {
    report.snr_db = static_cast<double>(std::max(10 * std::log10(total_.signal / total_.noise), kLowestSnrDb));
  }
  if (total_.elements > 0 && !total_.has_fractions) {
    report.agreement = 1 - (static_cast<double>(total_.unequal) / static_cast<double>(total_.elements));
    report.majority = static_cast<double>(std::ranges::max(std::views::values(total_.classes))) /
                      static_cast<double>(total_.elements);
  }
  report.worst_sample = report.agreement ? sample_with_most_ : sample_with_largest_;
  return report;
}

}  // namespace scanify
