#include "src/import/layer/activation.hpp"

#include <algorithm>
#include <cctype>

#include "onnx_rewrite/graph/node.hpp"
#include "src/target/safe_operators.hpp"

namespace scanify {
namespace {

bool has_operator(const std::string& name, Type type, int opset) {
  if (name == "Sigmoid" || name == "Tanh" || name == "Relu") return true;
  if (name == "Affine" || name == "ScaledTanh" || (name == "ThresholdedRelu" && opset < 10)) return false;
  return type == Type::float32;  // ONNX Runtime has the rest for no other type.
}

Value spelled_out(const Activation& activation, const Value& x, Type type, NodeFactory& f) {
  const Value alpha = f.number(type, activation.alpha.value_or(0));
  const Value beta = f.number(type, activation.beta.value_or(0));
  const Value zero = f.number(type, 0);
  const Value one = f.number(type, 1);
  const auto if_less = [&](const Value& a, const Value& b, const Value& then, const Value& otherwise) {
    return f.op("Where", {f.op("Less", {a, b}), then, otherwise});
  };
  const std::string& name = activation.name;
  if (name == "Affine") return (alpha * x) + beta;
  if (name == "ScaledTanh") return alpha * f.op("Tanh", {beta * x});
  if (name == "HardSigmoid") return for_onnxruntime::clip((alpha * x) + beta, type, 0, 1, f);
  if (name == "ThresholdedRelu") return if_less(alpha, x, x, zero);
  if (name == "LeakyRelu") return if_less(x, zero, alpha * x, x);
  if (name == "Elu") return if_less(x, zero, alpha * (f.op("Exp", {x}) - one), x);
  if (name == "Softsign") return x / (one + f.op("Abs", {x}));
  const Value tail = f.op("Log", {one + f.op("Exp", {f.op("Neg", {f.op("Abs", {x})})})});
  return f.op("Relu", {x}) + tail;  // Softplus, in a form that cannot overflow.
}

}  // namespace

Activation find_activation(const std::string& name) {
  static const std::vector<Activation> all = {{"Sigmoid"},
                                              {"Tanh"},
                                              {"Relu"},
                                              {"Softsign"},
                                              {"Softplus"},
                                              {"LeakyRelu", 0.01F},
                                              {"Elu", 1.0F},
                                              {"ThresholdedRelu", 1.0F},
                                              {"HardSigmoid", 0.2F, 0.5F},
                                              {"Affine", 0.0F, 0.0F},
                                              {"ScaledTanh", 0.0F, 0.0F}};
  std::vector<std::string> names;
  for (const Activation& activation : all) {
    if (lowercase(activation.name) == lowercase(name)) return activation;
    names.push_back(activation.name);
  }
  fail("activation {} is none of {}", quote(name), fmt::join(names, ", "));
}

Value activate(const Activation& activation, const Value& x, Type type, NodeFactory& factory) {
  if (!has_operator(activation.name, type, factory.opset())) return spelled_out(activation, x, type, factory);
  Attributes attributes;
  if (activation.alpha) attributes.push_back(float_attr("alpha", *activation.alpha));
  if (activation.beta) attributes.push_back(float_attr("beta", *activation.beta));
  return factory.op(activation.name, {x}, attributes);
}

}  // namespace scanify
