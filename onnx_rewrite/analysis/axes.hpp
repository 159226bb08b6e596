// Along which axes a node computes each place by itself, as a MatMul does each row.
#pragma once

#include <optional>
#include <vector>

#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

/// The axes that run side by side through a node: place i of each output depends only on place i of each operand. So
/// the node can be run on any stretch of them. An operand may have size 1 there, and is then broadcast.
struct AxisLink {
  std::vector<std::optional<int64_t>> inputs;  // Nothing for an operand that is the same for all places.
  Ints outputs;
};

/// It gives nothing if the node mixes the places along this axis of this operand, or is not known not to.
std::optional<AxisLink> link_of(const NodeProto& node, Scope& scope, int operand, int64_t axis);

}  // namespace onnx_rewrite
