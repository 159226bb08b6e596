#pragma once

#include <algorithm>
#include <cmath>

#include "src/runtime/model_profile.hpp"
#include "src/runtime/runtime.hpp"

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
  /// This is for a value that was computed from the same layer outputs in both models.
  Allowance allowance_without_8_bit_error(Type type, double variation) const;
  bool has_8_bit_products() const { return tolerance_of_8_bits_ > 0; }
  /// The relative change of an input that stands for a rounding in the original. A coarser rounding in the second model
  /// is no excuse: an original that moves far with it is one that cannot bear it.
  double nudge() const { return nudge_; }

 private:
  Allowance coarsest_;
  double tolerance_of_8_bits_ = 0;
  double nudge_ = 0;
};

/// How far the original's outputs move from one input to another, which decides how far they may differ.
class Variations {
 public:
  Variations(const Arithmetic& arithmetic, std::optional<double> tolerance)
      : arithmetic_(arithmetic), tolerance_(tolerance) {}

  /// `others` are its outputs for other inputs of the same sizes.
  void add(const NamedLists& outputs, const NamedLists& others);
  Allowance allowance(const std::string& output) const;
  /// Whether other inputs ever moved it further than a rounding would.
  bool moves(const std::string& output) const { return by_output_.contains(output) && by_output_.at(output).moves; }
  const Arithmetic& arithmetic() const { return arithmetic_; }
  /// The relative change of an input that stands for a rounding, or 0 with --tolerance, which excuses nothing.
  double nudge() const { return tolerance_ ? 0 : arithmetic_.nudge(); }

 private:
  struct Variation {
    Type type = Type::unknown;
    double distance = 0;  // The furthest. Where the other inputs gave no such output, its magnitude.
    bool moves = false;
  };

  Arithmetic arithmetic_;
  std::optional<double> tolerance_;
  std::map<std::string, Variation> by_output_;
};

}  // namespace scanify
