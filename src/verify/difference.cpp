#include "src/verify/difference.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "onnx_rewrite/analysis/fact.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {
namespace {

Ints position(int64_t index, const Shape& shape) {
  Ints place(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) place[axis] = index % shape[axis];
  return place;
}

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : INFINITY;
}

bool add_item(const Tensor& expected, const Tensor& actual, const std::string& place, OutputReport& output) {
  const auto mismatch = [&](const auto&... parts) {
    if (output.mismatch.empty()) output.mismatch = cat(parts..., place);
    return true;
  };
  if (expected.type() != actual.type()) {
    return mismatch("is ", name_of(actual.type()), " instead of ", name_of(expected.type()));
  }
  if (expected.shape() != actual.shape()) {
    return mismatch("has the shape ", shape_text(actual.shape()), " instead of ", shape_text(expected.shape()));
  }

  const std::vector<double> wanted = to_reals(expected);
  const std::vector<double> got = to_reals(actual);
  double magnitude = 0;
  double scale = 1;  // Leaves out what agrees exactly, or one masked logit of -1e9 would excuse all the others.
  double largest = 0;
  size_t worst = 0;
  for (size_t at = 0; at < wanted.size(); ++at) {
    const double gap = distance(wanted[at], got[at]);
    const double size = std::isfinite(wanted[at]) ? std::abs(wanted[at]) : 0;
    magnitude = std::max(magnitude, size);
    if (gap > 0) scale = std::max(scale, size);
    if (gap > largest) {
      largest = gap;
      worst = at;
    }
  }
  output.max_absolute = std::max(output.max_absolute, largest);
  if (largest > 0) output.max_relative = std::max(output.max_relative, magnitude > 0 ? largest / magnitude : INFINITY);
  if (largest > output.tolerance * scale) {
    return mismatch(std::setprecision(9), "is ", got[worst], " instead of ", wanted[worst], " at ",
                    shape_text(position(static_cast<int64_t>(worst), expected.shape())));
  }
  // A double does not hold every 64-bit integer.
  if (!is_floating(expected.type()) && output.tolerance == 0 && expected.bytes() != actual.bytes()) {
    return mismatch("differs in its last digits");
  }
  return std::ranges::any_of(wanted, [](double value) { return std::isfinite(value); });
}

}  // namespace

bool add_difference(const std::vector<Tensor>& expected, const std::vector<Tensor>& actual, OutputReport& output) {
  if (expected.size() != actual.size()) {
    if (output.mismatch.empty()) {
      output.mismatch = cat("has ", counted(actual.size(), "item"), " instead of ", expected.size());
    }
    return true;
  }
  bool compared = false;
  for (size_t at = 0; at < expected.size(); ++at) {
    compared = add_item(expected[at], actual[at], expected.size() > 1 ? cat(" in item ", at) : "", output) || compared;
  }
  return compared;
}

}  // namespace scanify
