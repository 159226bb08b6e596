#include "src/stream/finite.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/operators/window.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify::stream {
namespace {

/// This is the largest float16.
constexpr double kLargestModerate = 65504;

template <class Test>
bool is_constant_and(const std::string& name, Flow& flow, Test test) {
  const std::optional<Tensor> constant = flow.whole.constant(name);
  return constant && std::ranges::all_of(to_reals(*constant), test);
}

/// A number such as -inf or -1e9, which models use to mask, may be picked just outside the sequence.
bool has_a_huge_constant(const NodeProto& node, Flow& flow) {
  const auto is_huge = [&](const std::string& name) {
    const std::optional<Tensor> constant = repeated_constant(name, flow.whole);
    const auto is_moderate = [](double each) { return std::abs(each) <= kLargestModerate; };
    return constant && is_floating(constant->type()) && !std::ranges::all_of(to_reals(*constant), is_moderate);
  };
  if (is_op(node, "ConstantOfShape")) return is_huge(node.output(0));
  const bool only_limits = is_op(node, "Clip");
  const bool has_weights = has_window(node) || is_any_op(node, {"Einsum", "Gemm", "GRU", "LSTM", "MatMul", "RNN"});
  const auto is_a_huge_operand = [&](const std::string& name) { return flow.is_steady(name) && is_huge(name); };
  return !only_limits && !has_weights && std::ranges::any_of(node.input(), is_a_huge_operand);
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
      "Atan", "Ceil", "Celu", "Cos", "Elu", "Erf", "Floor", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish",
      "PRelu", "Relu", "Round", "Selu", "Sigmoid", "Sign", "Sin", "Softmax", "Softplus", "Softsign", "Swish", "Tanh"};
  if (!is_standard_domain(node.domain()) || has_a_huge_constant(node, flow)) return false;
  if (is_op(node, "LayerNormalization")) return float_attribute(node, "epsilon", 1) > 0;
  if (is_any_op(node, {"GRU", "LSTM", "RNN"})) return find_attribute(node, "activations") == nullptr;
  if (is_op(node, "Div")) return is_constant_and(node.input(1), flow, [](double each) { return each != 0; });
  if (is_op(node, "Pow")) {
    return is_constant_and(node.input(1), flow, [](double each) { return each == 1 || each == 2 || each == 3; });
  }
  return only_moves_elements(node) || is_op(node, "Concat") || has_window(node) || always.contains(node.op_type());
}

}  // namespace scanify::stream
