#pragma once

#include <algorithm>
#include <cmath>

#include "src/runtime/model_profile.hpp"

namespace scanify {

/// How far two values may differ. `magnitude` is the original's largest, among the elements that differ by more than
/// their own rounding. Otherwise one masked logit of -1e9 would excuse all the others.
struct Allowance {
  double tolerance = 0;
  double rounding = 0;
  double variation = INFINITY;  // How far the value moves from one input to another.

  double scale(double magnitude) const { return std::min(variation, std::max(1.0, magnitude)); }
  double limit(double magnitude) const { return (tolerance * scale(magnitude)) + (rounding * magnitude); }
};

/// The allowances for two models. A floating value gets that of the least precise type that either model computes in.
/// Any other value must be equal.
class Arithmetic {
 public:
  Arithmetic(const ModelProfile& expected, const ModelProfile& actual);

  Allowance allowance(Type type, double variation) const;
  /// For a value that was computed from the same layer outputs in both models.
  Allowance allowance_without_8_bit_error(Type type, double variation) const;
  bool has_8_bit_products() const { return tolerance_of_8_bits_ > 0; }
  /// The relative change of an input that stands for a rounding.
  double nudge() const;

 private:
  Allowance coarsest_;
  double tolerance_of_8_bits_ = 0;
};

}  // namespace scanify
