#pragma once

#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

/// The axes that a Reduce operator or a global pool reduces, in order. It gives nothing if they are not known.
std::optional<Ints> reduced_axes(const NodeProto& node, Scope& scope);

}  // namespace onnx_rewrite
