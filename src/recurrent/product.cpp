#include "src/recurrent/product.hpp"

#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {
namespace {

/// Without VNNI, x86 adds pairs of products in 16 bits, with saturation. 2 * 255 * 64 still fits.
constexpr int kWeightLimit = 64;

}  // namespace

Matrix quantized(const Tensor& matrix, const std::string& name, NodeFactory& factory) {
  const QuantizedColumns columns = quantize_columns(matrix, kWeightLimit);
  return {.values = factory.constant(columns.values, name), .scale = factory.constant(columns.scales, name + "_scale")};
}

Value Multiplier::operator()(const Value& rows, const Matrix& matrix, const Value& addend) {
  NodeFactory& f = factory_;
  if (!matrix.scale) return f.gemm(rows, matrix.values, addend);

  // ONNX Runtime fuses exactly this pattern.
  Values& parts = quantized_[f.name_of(rows)];
  if (parts.empty()) parts = f.op("DynamicQuantizeLinear", {rows}, {}, 3);
  Values operands{parts[0], matrix.values, parts[2]};
  if (matrix.zero_point) operands.push_back(matrix.zero_point);
  const Value sums = f.cast(f.op("MatMulInteger", operands), Type::float32);
  return (sums * (parts[1] * matrix.scale)) + addend;
}

}  // namespace scanify
