#pragma once

#include "onnx_rewrite/analysis/node_view.hpp"

namespace onnx_rewrite {

/// How the scale and the zero point of a QuantizeLinear or a DequantizeLinear apply to its data.
struct Quantized {
  /// The axis that has a scale for each place. It is unset if one scale serves the whole tensor.
  std::optional<int64_t> axis;
  /// The shape in which the scale broadcasts against the data.
  Shape scale_shape;
};

/// It gives nothing if the scales are for blocks, or if their shape is unknown.
std::optional<Quantized> read_quantized(const NodeView& op);

}  // namespace onnx_rewrite
