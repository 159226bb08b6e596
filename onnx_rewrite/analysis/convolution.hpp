#pragma once

#include "onnx_rewrite/analysis/call.hpp"

namespace onnx_rewrite {

/// Computes a Conv or a ConvTranspose of constants. One whose pads are not given as numbers stays.
Tensors convolution(const Call& call);

}  // namespace onnx_rewrite
