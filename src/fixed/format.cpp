#include "src/fixed/format.hpp"

#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify::fixed {
namespace {

/// The scale of a bias is a product of two scales, and must not underflow.
constexpr double kLeastScale = 1e-17;

}  // namespace

Range Range::of(const Tensor& values) {
  Range range;
  for (const float value : to_floats(values)) range.include(value);
  return range;
}

Range Range::clipped_to(const Range& bounds) const {
  if (is_empty() || bounds.is_empty()) return *this;
  return {std::clamp(low, bounds.low, bounds.high), std::clamp(high, bounds.low, bounds.high), is_whole};
}

Grid Format::grid_for(const Range& range) const {
  const bool is_only_zero = range.magnitude() == 0;
  const double low = is_only_zero ? -1 : std::min(range.low, 0.0);
  const double high = is_only_zero ? 1 : std::max(range.high, 0.0);
  double scale = has_zero_point ? (high - low) / (levels() - 1) : std::max(low / lowest(), high / highest());
  scale = std::max(scale, kLeastScale);
  if (range.is_whole && scale < 1) scale = std::exp2(std::ceil(std::log2(scale)));  // Whole numbers then stay exact.
  return {static_cast<float>(scale), has_zero_point ? static_cast<int>(std::round(lowest() - (low / scale))) : 0};
}

Tensor Format::quantized(const Tensor& values, const Grid& grid) const {
  std::vector<double> integers = to_reals(values);
  for (double& each : integers) {
    each = std::fmin(std::fmax(std::round(each / grid.scale) + grid.zero_point, lowest()), highest());
  }
  return real_tensor(type, integers, values.shape());
}

}  // namespace scanify::fixed
