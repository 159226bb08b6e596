#pragma once

#include "onnx_rewrite/analysis/folding.hpp"

namespace onnx_rewrite {

/// Computes a Conv or a ConvTranspose of constants. One whose pads are not given as numbers stays.
Tensors convolution(const ConstantNode& op);

}  // namespace onnx_rewrite
