#pragma once

#include "onnx_rewrite/analysis/node_view.hpp"
#include "onnx_rewrite/declined.hpp"

namespace onnx_rewrite {

/// The opsets between which a model moves, in either direction.
struct OpsetRange {
  int older = 0;
  int newer = 0;

  /// Whether a change that came with this opset lies between them.
  bool crosses(int opset) const { return older < opset && opset <= newer; }
};

/// Says why the node computes something else at the two opsets. The changes that can be made up for in one direction
/// are left to `raise_opset` and `older_form`.
Obstacle changes_meaning(const NodeView& op, OpsetRange range);

}  // namespace onnx_rewrite
