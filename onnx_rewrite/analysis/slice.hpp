#pragma once

#include <limits>

#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

/// What a Slice does to one axis, as the node spells it.
struct AxisSlice {
  int64_t axis = 0;
  int64_t start = 0;
  int64_t end = 0;
  int64_t step = 1;

  /// Whether it leaves an axis of this size, which may be a symbol, as it is.
  bool takes_all(int64_t size) const;
  /// Backward to the largest integer is nothing by the specification, and everything in ONNX Runtime.
  bool is_disputed() const { return step < 0 && end >= std::numeric_limits<int32_t>::max(); }
};

/// None unless the node is a Slice whose bounds are known.
std::vector<AxisSlice> axis_slices(const NodeProto& node, Scope& scope);

}  // namespace onnx_rewrite
