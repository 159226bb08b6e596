#pragma once

#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

/// Whether the two are known to have as many elements as each other.
bool has_same_count(const Fact& a, const Fact& b);

/// The constant with which a Reshape gives the data these sizes. A free size becomes 0 if the data has it on the same
/// axis, and one other may become -1. Nothing if that does not suffice.
std::optional<Ints> reshape_operand(const Fact& data, const Sizes& sizes);

/// Whether the node keeps its first operand's elements in their order. Unlike `only_reshapes`, it knows a Transpose
/// that moves only axes of size 1.
bool changes_only_the_shape(const NodeProto& node, Scope& scope);

/// A Reshape to a list of zeros that is computed. It changes nothing, and is there to keep an optimizer from knowing
/// the sizes.
bool hides_sizes(const NodeProto& node, Scope& scope);

}  // namespace onnx_rewrite
