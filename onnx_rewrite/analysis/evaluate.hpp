// Computes the nodes whose operands are all stored. `fold` only moves data, so it is cheap enough to try at any time.
// This also does arithmetic, and is for a pass that then removes the node.
#pragma once

#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

bool reads_only_stored_values(const NodeProto& node, Scope& scope);

/// Whether there is a rule for the operator, with this many operands.
bool can_evaluate(const NodeProto& node);

/// It gives nothing if an operand is not stored or does not fit, or if the result would take too much memory.
std::optional<std::vector<Tensor>> evaluate(const NodeProto& node, Scope& scope);

/// Does the same for operands that are in no graph.
std::optional<std::vector<Tensor>> evaluate(const NodeProto& node, const Operands& operands, Editor& editor);

/// Whether storing its results would make the model much larger: it repeats its operands, or widens 8-bit or 16-bit
/// weights.
bool expands_its_operands(const NodeProto& node, Scope& scope);

}  // namespace onnx_rewrite
