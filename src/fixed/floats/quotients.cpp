#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/fixed/floats/floats.hpp"
#include "src/fixed/operands.hpp"

namespace scanify::fixed {
namespace {

/// Gives x times the value, as a division, if the value is a constant over an activation.
Value divided(const Value& x, const std::string& name, NodeFactory& f, bool looks_further = true) {
  Scope& scope = f.scope();
  const NodeProto* node = is_activation(name, scope) ? scope.producer(name) : nullptr;
  if (node == nullptr) return {};
  const Value first = f.value(input_of(*node, 0));
  const Value second = f.value(input_of(*node, 1));
  if (is_op(*node, "Reciprocal")) return x / first;
  if (is_op(*node, "Div") && scope.constant(first.name)) {
    return number_in(first.name, scope) == 1 && scope.fact(first.name).rank() == 0 ? x / second : (x / second) * first;
  }
  const double exponent = is_op(*node, "Pow") ? number_in(second.name, scope).value_or(0) : 0;
  if (exponent < 0 && scope.fact(name).rank() == scope.fact(first.name).rank()) {
    return x / (exponent == -1 ? first : f.op("Pow", {first, f.number(Type::float32, -exponent)}));
  }
  if (!looks_further || !is_op(*node, "Mul")) return {};
  const bool is_second_constant = scope.constant(second.name).has_value();
  if (!is_second_constant && !scope.constant(first.name)) return {};
  const Value quotient = divided(x, is_second_constant ? first.name : second.name, f, false);
  return quotient * (is_second_constant ? second : first);
}

Value with_a_better_quotient(const NodeProto& node, NodeFactory& f) {
  Scope& scope = f.scope();
  const std::string& first = input_of(node, 0);
  const std::string& second = input_of(node, 1);
  if (is_op(node, "Mul") && is_activation(first, scope) && is_activation(second, scope) && first != second) {
    const Value quotient = divided(f.value(first), second, f);
    return quotient ? quotient : divided(f.value(second), first, f);
  }
  if (const std::optional<Tensor> divisor = is_op(node, "Div") ? scope.constant(second) : std::nullopt) {
    std::vector<double> factors = to_reals(*divisor);
    for (double& factor : factors) factor = 1 / factor;
    return f.value(first) * f.constant(real_tensor(Type::float32, factors, divisor->shape()), "reciprocal");
  }
  const NodeProto* shares = is_op(node, "Log") ? scope.producer(first) : nullptr;
  if (shares == nullptr || !is_op(*shares, "Softmax")) return {};
  return f.op("LogSoftmax", {f.value(input_of(*shares, 0))}, {shares->attribute().begin(), shares->attribute().end()});
}

}  // namespace

void choose_forms_of_quotients(Editor& editor) {
  rewrite_activations(editor, [](const Site& site, NodeFactory& f) { return with_a_better_quotient(site.node, f); });
}

}  // namespace scanify::fixed
