#include "onnx_rewrite/operators/quantized.hpp"

namespace onnx_rewrite {

std::optional<Quantized> read_quantized(const NodeView& op) {
  const Fact scale = op.input(1);
  if (scale.shape && product_of(*scale.shape) == 1) return Quantized();
  if (scale.rank() != 1 || !op.input(0).shape || int_attribute(op.node, "block_size", 0) != 0) return std::nullopt;
  Quantized quantized{op.axis(1), Shape(op.rank() - op.axis(1), 1)};
  quantized.scale_shape[0] = -1;
  return quantized;
}

}  // namespace onnx_rewrite
