#pragma once

#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

/// It is null unless the node is an If that can be replaced by one of its branches.
const GraphProto* known_branch(const NodeProto& node, Scope& scope);

/// Replaces each If whose condition is known by the branch that it takes.
void inline_known_branches(Editor& editor);

}  // namespace onnx_rewrite
