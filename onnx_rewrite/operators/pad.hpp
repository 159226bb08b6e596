#pragma once

#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

/// A Pad's amounts for every axis: those before, then those after. It gives nothing if they are not known.
std::optional<Sizes> pads_of(const NodeProto& pad, Scope& scope);

/// If the value is a Pad that only puts zeros around the axes from the third on, this gives the amounts as a
/// convolution lists them.
std::optional<Ints> zeros_around_image(const std::string& name, Scope& scope);

}  // namespace onnx_rewrite
