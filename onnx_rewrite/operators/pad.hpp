#pragma once

#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

/// A Pad's amounts for every axis: those before, then those after. It gives nothing if they are not known.
std::optional<Sizes> pads_of(const NodeProto& pad, Scope& scope);

}  // namespace onnx_rewrite
