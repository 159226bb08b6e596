#pragma once

#include "onnx_rewrite/analysis/scope.hpp"

// Finds the constant behind a value, whichever operators the exporter used to repeat it for each row of a batch.
namespace onnx_rewrite {

/// Whether every element is zero in every run. An absent operand counts as zeros.
bool is_zeros(const std::string& name, Scope& scope);

/// The constant that the value repeats, with size 1 on each axis whose size only a run decides.
std::optional<Tensor> repeated_constant(const std::string& name, Scope& scope);

}  // namespace onnx_rewrite
