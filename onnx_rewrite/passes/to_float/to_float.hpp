// Makes a model compute in float32 what it computed in 16 bits or in quantized integers. Its functions must be inlined.

#pragma once

#include "onnx_rewrite/editor.hpp"

namespace onnx_rewrite {

inline bool is_half(Type type) { return is_floating(type) && bits_of(type) == 16; }

/// Makes float32 of each float16 and bfloat16 value. The model's inputs and outputs keep their types, behind Casts.
/// Returns whether it had any such value.
bool widen_halves(Editor& editor);

/// Gives the model float32 inputs and outputs in the place of 16-bit ones. Behind Casts, it computes as before.
void widen_inputs_and_outputs(Editor& editor);

/// Whether the node rounds values to integers, or computes on such integers. A DequantizeLinear does neither.
bool is_quantized_operator(const NodeProto& node);

/// Leaves out the rounding of each value that is quantized and dequantized again, but keeps its saturation, since
/// quantizers fold a Relu or a Clip into that. Weights keep their rounded values. A node stays if its integers are
/// used in another way. Returns whether it changed any.
bool dequantize(Editor& editor);

}  // namespace onnx_rewrite
