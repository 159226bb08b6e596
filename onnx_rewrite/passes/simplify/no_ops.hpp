#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"

namespace onnx_rewrite {

/// An Identity, or a Dropout in inference mode whose mask nobody reads.
bool is_a_copy(const NodeProto& node, Graph& graph);

/// The operand that the node's first output equals, as in a Mul by 1. It is empty if there is none.
std::string unchanged_operand(const NodeProto& node, Graph& graph);

}  // namespace onnx_rewrite
