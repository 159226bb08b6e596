// The activations, each by its definition.

#include <cmath>
#include <numbers>

#include "onnx_rewrite/spellings/spelling.hpp"

namespace onnx_rewrite {
namespace {

Value positive_part(const Operation& it) { return it.f.op("Relu", {it[0]}); }
/// As a magnitude.
Value negative_part(const Operation& it) { return it.f.op("Relu", {it.f.op("Neg", {it[0]})}); }
/// exp(x) - 1 below zero, and 0 above.
Value exponential_part(const Value& negative, const Operation& it) {
  return it.f.op("Exp", {it.f.op("Neg", {negative})}) - it.number(1);
}

Values relu_as_max(const Operation& it) { return {it.f.op("Max", {it[0], it.number(0)})}; }

Values tanh_of_clipped(const Operation& it) {
  return {it.again({it.f.clip(it[0], it.input(0).type, -kTanhIsOne, kTanhIsOne)})};
}

Values tanh_as_sigmoid(const Operation& it) {
  if (!it.leeway.in_tiny_values) return {};
  return {(it.f.op("Sigmoid", {it[0] * it.number(2)}) * it.number(2)) + it.number(-1)};
}

Values sigmoid_as_tanh(const Operation& it) {
  if (!it.leeway.in_tiny_values) return {};
  return {(it.f.op("Tanh", {it[0] * it.number(0.5)}) * it.number(0.5)) + it.number(0.5)};
}

Values sigmoid_as_exp(const Operation& it) {
  return {it.f.op("Reciprocal", {it.f.op("Exp", {it.f.op("Neg", {it[0]})}) + it.number(1)})};
}

Values leaky_relu(const Operation& it) {
  const Value positive = positive_part(it);
  return {positive - (negative_part(it) * (it[1] ? it[1] : it.number("alpha", 0.01F)))};
}

Values elu(const Operation& it) {
  const Value positive = positive_part(it);
  return {positive + (exponential_part(negative_part(it), it) * it.number("alpha", 1))};
}

Values celu(const Operation& it) {
  const Value alpha = it.number("alpha", 1);
  const Value positive = positive_part(it);
  return {positive + (exponential_part(negative_part(it) / alpha, it) * alpha)};
}

Values selu(const Operation& it) {
  const AttributeProto alpha = float_attr("alpha", float_attribute(it.node, "alpha", 1.6732632F));
  return {it.f.op("Elu", {it[0]}, {alpha}) * it.number("gamma", 1.050701F)};
}

Values thresholded_relu(const Operation& it) {
  return {it.f.op("Where", {it.f.op("Greater", {it[0], it.number("alpha", 1)}), it[0], it.number(0)})};
}

Values hard_sigmoid(const Operation& it) {
  return {it.f.clip((it[0] * it.number("alpha", 0.2F)) + it.number("beta", 0.5F), it.input(0).type, 0, 1)};
}

Values hard_swish(const Operation& it) {
  return {it[0] * it.f.op("HardSigmoid", {it[0]}, {float_attr("alpha", 1.0F / 6), float_attr("beta", 0.5F)})};
}

Values softsign(const Operation& it) { return {it[0] / (it.f.op("Abs", {it[0]}) + it.number(1))}; }

/// In a form that cannot overflow. Adding 1 rounds a tiny power away, so what was lost is added back afterwards.
Values softplus(const Operation& it) {
  NodeFactory& f = it.f;
  const Value power = f.op("Exp", {f.op("Neg", {f.op("Abs", {it[0]})})});
  const Value sum = power + it.number(1);
  const Value lost = power - (sum + it.number(-1));
  const Value tail = f.op("Log", {sum}) + lost;
  return {positive_part(it) + tail};
}

Values mish(const Operation& it) { return {it[0] * it.f.op("Tanh", {it.f.op("Softplus", {it[0]})})}; }
Values swish(const Operation& it) { return {it[0] * it.f.op("Sigmoid", {it[0] * it.number("alpha", 1)})}; }

Values gelu(const Operation& it) {
  const Value x = it[0];
  const Value curve =
      string_attribute(it.node, "approximate", "none") == "tanh"
          ? it.f.op("Tanh", {(x + (x * x * x * it.number(0.044715))) * it.number(std::sqrt(2 / std::numbers::pi))})
          : it.f.op("Erf", {x * it.number(std::numbers::sqrt2 / 2)});
  const Value share = (curve + it.number(1)) * it.number(0.5);
  return {x * share};
}

}  // namespace

Spellings activation_spellings() {
  return {{{"Relu"}, relu_as_max},
          {{"Tanh"}, tanh_of_clipped},
          {{"Tanh"}, tanh_as_sigmoid},
          {{"Sigmoid"}, sigmoid_as_exp},
          {{"Sigmoid"}, sigmoid_as_tanh},
          {{"LeakyRelu", "PRelu"}, leaky_relu},
          {{"Elu"}, elu},
          {{"Celu"}, celu},
          {{"Selu"}, selu},
          {{"ThresholdedRelu"}, thresholded_relu},
          {{"HardSigmoid"}, hard_sigmoid},
          {{"HardSwish"}, hard_swish},
          {{"Softsign"}, softsign},
          {{"Softplus"}, softplus},
          {{"Mish"}, mish},
          {{"Swish"}, swish},
          {{"Gelu"}, gelu}};
}

}  // namespace onnx_rewrite
