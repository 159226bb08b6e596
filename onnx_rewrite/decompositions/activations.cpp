// The activations, each by its definition.

#include <array>
#include <cmath>
#include <numbers>

#include "onnx_rewrite/decompositions/decomposition.hpp"

namespace onnx_rewrite {
namespace {

Value positive_part(const Operation& op) { return op.f.op("Relu", {op[0]}); }
/// Gives the magnitude of the negative part.
Value negative_part(const Operation& op) { return op.f.op("Relu", {op.f.op("Neg", {op[0]})}); }
/// exp(x) - 1 below zero, and 0 above.
Value exponential_part(const Value& negative, const Operation& op) {
  return op.f.op("Exp", {op.f.op("Neg", {negative})}) - op.number(1);
}

Values relu_as_max(const Operation& op) { return {op.f.op("Max", {op[0], op.number(0)})}; }

Values tanh_of_clipped(const Operation& op) {
  return {op.again({op.f.clip(op[0], op.input(0).type, -kTanhIsOne, kTanhIsOne)})};
}

Values tanh_as_sigmoid(const Operation& op) {
  if (!op.leeway.in_tiny_values) return {};
  return {(op.f.op("Sigmoid", {op[0] * op.number(2)}) * op.number(2)) + op.number(-1)};
}

Values sigmoid_as_tanh(const Operation& op) {
  if (!op.leeway.in_tiny_values) return {};
  return {(op.f.op("Tanh", {op[0] * op.number(0.5)}) * op.number(0.5)) + op.number(0.5)};
}

Values sigmoid_as_exp(const Operation& op) {
  return {op.f.op("Reciprocal", {op.f.op("Exp", {op.f.op("Neg", {op[0]})}) + op.number(1)})};
}

Values leaky_relu(const Operation& op) {
  const Value positive = positive_part(op);
  return {positive - (negative_part(op) * (op[1] ? op[1] : op.number("alpha", 0.01F)))};
}

Values elu(const Operation& op) {
  const Value positive = positive_part(op);
  return {positive + (exponential_part(negative_part(op), op) * op.number("alpha", 1))};
}

Values celu(const Operation& op) {
  const Value alpha = op.number("alpha", 1);
  const Value positive = positive_part(op);
  return {positive + (exponential_part(negative_part(op) / alpha, op) * alpha)};
}

Values selu(const Operation& op) {
  const AttributeProto alpha = float_attr("alpha", float_attribute(op.node, "alpha", 1.6732632F));
  return {op.f.op("Elu", {op[0]}, {alpha}) * op.number("gamma", 1.050701F)};
}

Values thresholded_relu(const Operation& op) {
  return {op.f.op("Where", {op.f.op("Greater", {op[0], op.number("alpha", 1)}), op[0], op.number(0)})};
}

Values hard_sigmoid(const Operation& op) {
  return {op.f.clip((op[0] * op.number("alpha", 0.2F)) + op.number("beta", 0.5F), op.input(0).type, 0, 1)};
}

Values hard_swish(const Operation& op) {
  return {op[0] * op.f.op("HardSigmoid", {op[0]}, {float_attr("alpha", 1.0F / 6), float_attr("beta", 0.5F)})};
}

Values softsign(const Operation& op) { return {op[0] / (op.f.op("Abs", {op[0]}) + op.number(1))}; }

/// This form of Softplus cannot overflow. Adding 1 rounds a tiny power away, so what was lost is added back afterwards.
Values softplus(const Operation& op) {
  NodeFactory& f = op.f;
  const Value power = f.op("Exp", {f.op("Neg", {f.op("Abs", {op[0]})})});
  const Value sum = power + op.number(1);
  const Value lost = power - (sum + op.number(-1));
  const Value tail = f.op("Log", {sum}) + lost;
  return {positive_part(op) + tail};
}

Values mish(const Operation& op) { return {op[0] * op.f.op("Tanh", {op.f.op("Softplus", {op[0]})})}; }
Values swish(const Operation& op) { return {op[0] * op.f.op("Sigmoid", {op[0] * op.number("alpha", 1)})}; }

Values gelu(const Operation& op) {
  const Value x = op[0];
  const Value curve =
      string_attribute(op.node, "approximate", "none") == "tanh"
          ? op.f.op("Tanh", {(x + (x * x * x * op.number(0.044715))) * op.number(std::sqrt(2 / std::numbers::pi))})
          : op.f.op("Erf", {x * op.number(std::numbers::sqrt2 / 2)});
  const Value share = (curve + op.number(1)) * op.number(0.5);
  return {x * share};
}

/// erf(x) is tanh(x * p(x * x)), for a polynomial p that was fitted to the least relative error on [0, 4]. Beyond 4 it
/// is 1 in float32.
Values erf_as_tanh(const Operation& op) {
  if (!op.tolerates_rounding() || op.input(0).type != Type::float32) return {};
  constexpr std::array kFromTheHighestPower{1.41893186e-07,  -5.66901837e-06, 8.76398071e-05, -0.000619789404,
                                            -0.000191827126, 0.102769055,     1.12837927};
  const Value x = op.f.clip(op[0], Type::float32, -4, 4);
  const Value square = x * x;
  Value polynomial;
  for (const double coefficient : kFromTheHighestPower) polynomial = (square * polynomial) + op.number(coefficient);
  return {op.f.op("Tanh", {x * polynomial})};
}

}  // namespace

Decompositions activation_decompositions() {
  return {
      {{"Relu"}, relu_as_max},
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
      {{"Gelu"}, gelu},
      {{"Erf"}, erf_as_tanh, "Erf, also as a part of Gelu, is the Tanh of a polynomial, which is right to about 3e-7"}};
}

}  // namespace onnx_rewrite
