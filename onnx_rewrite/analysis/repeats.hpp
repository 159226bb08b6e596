#pragma once

#include "onnx_rewrite/analysis/scope.hpp"

// What a value is made of, however the exporter brought it to the batch's size.
namespace onnx_rewrite {

/// An absent operand counts too.
bool is_zeros(const std::string& name, Scope& scope);

/// The constant that the value repeats, with size 1 on each axis whose size only a run decides.
std::optional<Tensor> repeated_constant(const std::string& name, Scope& scope);

}  // namespace onnx_rewrite
