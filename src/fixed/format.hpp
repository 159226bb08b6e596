// How a range of real numbers maps to integers.

#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "onnx_rewrite/tensor/tensor.hpp"
#include "src/common.hpp"

namespace scanify::fixed {

/// It starts empty.
struct Range {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();
  bool is_whole = true;  // Whether all its values are whole numbers, as those of a mask or a count are.

  static Range between(double low, double high) { return {low, high, false}; }
  static Range around_zero(double magnitude) { return between(-magnitude, magnitude); }
  static Range of(const Tensor& values);

  bool is_empty() const { return low > high; }
  double magnitude() const { return is_empty() ? 0 : std::max(-low, high); }
  /// NaN is left out, and infinity counts as a very large number.
  void include(double value) {
    constexpr double kLargest = 1e30;
    if (std::isnan(value)) return;
    value = std::clamp(value, -kLargest, kLargest);
    include({value, value, value == std::floor(value)});
  }
  void include(const Range& other) {
    *this = {std::min(low, other.low), std::max(high, other.high), is_whole && other.is_whole};
  }
  Range clipped_to(const Range& bounds) const;
  bool operator==(const Range&) const = default;
};

/// The range that the integers of each activation are to cover. One that has none is not rounded. The
/// constant of a mask has one too.
using RangesByValue = std::unordered_map<std::string, Range>;

/// The integer q stands for (q - zero_point) * scale.
struct Grid {
  float scale = 1;
  int zero_point = 0;

  bool operator==(const Grid&) const = default;
};

/// The integers that a runtime takes.
struct Format {
  Type type = Type::int8;  // This is the type of the activations. Weights are int8.
  bool has_zero_point = true;
  bool has_scales_by_channel = true;
  bool has_integer_biases = true;
  int weight_limit = 127;

  int bits() const { return bits_of(type); }
  double levels() const { return std::ldexp(1.0, bits()); }
  double lowest() const { return type == Type::uint8 || type == Type::uint16 ? 0 : -levels() / 2; }
  double highest() const { return lowest() + levels() - 1; }

  /// The finest grid that holds the range, and has zero on it.
  Grid grid_for(const Range& range) const;
  /// An NPU computes Sigmoid and Tanh by tables, whose steps are powers of two. These ranges get those steps.
  Range range_of_sigmoid() const { return Range::between(0, 1 - ((has_zero_point ? 1 : 2) / levels())); }
  Range range_of_tanh() const { return Range::between(-1, 1 - (2 / levels())); }

  Tensor quantized(const Tensor& values, const Grid& grid) const;
};

}  // namespace scanify::fixed
