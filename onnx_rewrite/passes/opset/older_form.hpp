#pragma once

#include "onnx_rewrite/analysis/scope.hpp"
#include "onnx_rewrite/declined.hpp"

namespace onnx_rewrite {

/// The node as an opset below the model's spells it, if one node there means the same. A node with subgraphs comes back
/// with empty ones: it never needs a change of its own.
OrDeclined<NodeProto> older_form(const NodeProto& node, Scope& scope, int opset);

}  // namespace onnx_rewrite
