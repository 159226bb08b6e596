#pragma once

// A layer that was made from a Loop or a Scan must behave like it also where the runtime's kernel does not.

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/common.hpp"

namespace scanify::native {

/// The guard against NaN takes these operators, and this opset.
inline constexpr std::array kNanGuardOperators{"Add", "CumSum", "MatMul", "ReduceSum", "Tanh"};
inline constexpr int kNanGuardOpset = 11;

/// The guard against NaN relies on this. A state that no activation bounds can overflow, and then become NaN.
bool bounds_its_state(const NodeProto& layer);

struct Guards {
  bool passes_nan_on = false;     // A row that meets NaN gives NaN from that step on.
  bool fails_when_empty = false;  // With an error that the caller can catch.
};

/// The layer at `site`, with the nodes that guard it.
Patch guarded_layer(const Site& site, Guards guards);

}  // namespace scanify::native
