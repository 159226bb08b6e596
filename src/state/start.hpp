#pragma once

#include "onnx_rewrite/analysis/scope.hpp"
#include "src/common.hpp"

// What an initial state is made of, however the exporter brought it to the batch's size.
namespace scanify {

/// An absent operand counts too.
bool is_zeros(const std::string& name, Scope& scope);

/// The constant that the value repeats, with size 1 on each axis whose size only a run decides.
std::optional<Tensor> repeated_constant(const std::string& name, Scope& scope);

}  // namespace scanify
