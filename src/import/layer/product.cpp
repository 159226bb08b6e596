#include "src/import/layer/product.hpp"

#include <cmath>
#include <numeric>

#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {
namespace {

/// Without VNNI, x86 adds pairs of products in 16 bits, with saturation. 2 * 255 * 64 still fits.
constexpr int kWeightLimit = 64;

/// One common scale, and each column's on top of it. ONNX Runtime's fused kernel sets up scales per column anew at each
/// call, which takes almost as long as the product of one step.
std::pair<Value, Value> factored(const Value& scale, NodeFactory& f) {
  if (!scale.constant || scale.constant->size() < 2) return {scale, {}};
  std::vector<double> scales = to_reals(*scale.constant);
  const auto mean =
      static_cast<float>(std::accumulate(scales.begin(), scales.end(), 0.0) / static_cast<double>(scales.size()));
  if (!std::isnormal(mean)) return {scale, {}};
  for (double& each : scales) each /= mean;
  return {{&f, scale.name, scalar(Type::float32, mean)},
          {&f, scale.name + "s", real_tensor(Type::float32, scales, scale.constant->shape())}};
}

}  // namespace

Matrix quantized(const Tensor& matrix, const std::string& name, NodeFactory& factory) {
  const QuantizedColumns columns = quantize_columns(matrix, kWeightLimit);
  return {.values = factory.constant(columns.values, name), .scale = factory.constant(columns.scales, name + "_scale")};
}

Value Multiplier::operator()(const Value& rows, const Matrix& matrix, const Value& addend) {
  NodeFactory& f = factory_;
  if (!matrix.scale) {
    if (rows_ == Rows::sequence) return f.biased(f.matmul(rows, 3, matrix.values), addend);
    return addend ? f.op("Gemm", {rows, matrix.values, addend}) : f.matmul(rows, 2, matrix.values);
  }
  // ONNX Runtime fuses exactly this pattern.
  Values& parts = quantized_[f.name_of(rows)];
  if (parts.empty()) parts = f.op("DynamicQuantizeLinear", {rows}, {}, 3);
  Values operands{parts[0], matrix.values, parts[2]};
  if (matrix.zero_point) operands.push_back(matrix.zero_point);
  const Value sums = f.cast(f.op("MatMulInteger", operands), Type::float32);
  const auto [fused_scale, later_scale] =
      rows_ == Rows::step ? factored(matrix.scale, f) : std::pair(matrix.scale, Value());
  const Value product = sums * (parts[1] * fused_scale);
  return (later_scale ? product * later_scale : product) + addend;
}

}  // namespace scanify
