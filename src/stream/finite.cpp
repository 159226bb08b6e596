#include "src/stream/finite.hpp"

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/operators/window.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify::stream {
namespace {

template <class Test>
bool is_constant_and(const std::string& name, Flow& flow, Test test) {
  const std::optional<Tensor> constant = flow.whole.constant(name);
  return constant && std::ranges::all_of(to_reals(*constant), test);
}

/// An infinity among the operands, as in `Where (mask, x, -inf)`, may reach any step.
bool reads_an_infinity(const NodeProto& node, Flow& flow) {
  const auto is_infinite = [&](const std::string& name) {
    const std::optional<Tensor> constant = flow.is_steady(name) ? flow.whole.constant(name) : std::nullopt;
    return constant && is_floating(constant->type()) && !all_finite(*constant);
  };
  const bool passes_operands_on = traits_of(node).axes == Axes::aligned && !is_op(node, "Clip");
  return passes_operands_on && std::ranges::any_of(node.input(), is_infinite);
}

}  // namespace

bool keeps_values_finite(const NodeProto& node, Flow& flow) {
  static const std::set<std::string_view> always = {
      // These move or compare values.
      "ArgMax", "ArgMin", "Clip", "Col2Im", "ConstantOfShape", "DepthToSpace", "Equal", "GatherElements",
      "GlobalMaxPool", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Min", "Pad", "Range", "ReduceMax",
      "ReduceMin", "Resize", "ScatterND", "SpaceToDepth", "Where",
      // These add and multiply them.
      "Abs", "Add", "BatchNormalization", "CumSum", "DFT", "DequantizeLinear", "Einsum", "Gemm", "GlobalAveragePool",
      "MatMul", "Mean", "Mul", "Neg", "QuantizeLinear", "ReduceL1", "ReduceL2", "ReduceMean", "ReduceSum",
      "ReduceSumSquare", "STFT", "Sub", "Sum",
      // These grow no faster than their operand.
      "Atan", "Ceil", "Celu", "Cos", "Elu", "Erf", "Floor", "Gelu", "HardSigmoid", "HardSwish", "LayerNormalization",
      "LeakyRelu", "Mish", "PRelu", "Relu", "Round", "Selu", "Sigmoid", "Sign", "Sin", "Softmax", "Softplus",
      "Softsign", "Swish", "Tanh"};
  if (!is_standard_domain(node.domain()) || reads_an_infinity(node, flow)) return false;
  if (is_any_op(node, {"GRU", "LSTM", "RNN"})) return find_attribute(node, "activations") == nullptr;
  if (is_op(node, "Div")) return is_constant_and(node.input(1), flow, [](double each) { return each != 0; });
  if (is_op(node, "Pow")) {
    return is_constant_and(node.input(1), flow, [](double each) { return each == 1 || each == 2 || each == 3; });
  }
  return only_moves_elements(node) || is_op(node, "Concat") || has_window(node) || always.contains(node.op_type());
}

}  // namespace scanify::stream
