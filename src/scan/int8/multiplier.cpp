#include "src/scan/int8/multiplier.hpp"

#include <cmath>
#include <numeric>

#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/target/safe_operators.hpp"

namespace scanify {
namespace {

/// Gives one common scale, and each column's on top of it. ONNX Runtime's fused kernel sets up scales per column anew
/// at each call, which takes almost as long as the product of one step.
std::pair<Value, Value> split_off_common_scale(const Value& scale, NodeFactory& f) {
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

Value Multiplier::operator()(const Value& rows, const Matrix& matrix, const Value& addend, NodeFactory& f) {
  if (!matrix.scale) {
    if (rows_ == Rows::sequence) {
      return for_onnxruntime::add_bias(for_onnxruntime::matmul(rows, 3, matrix.values, f), addend, f);
    }
    return addend ? f.op("Gemm", {rows, matrix.values, addend}) : for_onnxruntime::matmul(rows, 2, matrix.values, f);
  }
  // ONNX Runtime fuses exactly this pattern.
  std::vector<std::string>& parts = quantized_[f.name_of(rows)];
  if (parts.empty()) {
    for (const Value& part : f.op("DynamicQuantizeLinear", {rows}, {}, 3)) parts.push_back(part.name);
  }
  Values operands{f.value(parts[0]), matrix.values, f.value(parts[2])};
  if (matrix.zero_point) operands.push_back(matrix.zero_point);
  const Value sums = f.cast(f.op("MatMulInteger", operands), Type::float32);
  const auto [fused_scale, later_scale] =
      rows_ == Rows::step ? split_off_common_scale(matrix.scale, f) : std::pair(matrix.scale, Value());
  const Value product = sums * (f.value(parts[1]) * fused_scale);
  return (later_scale ? product * later_scale : product) + addend;
}

}  // namespace scanify
