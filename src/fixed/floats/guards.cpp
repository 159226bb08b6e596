#include <algorithm>
#include <cmath>

#include "onnx_rewrite/graph/node.hpp"
#include "src/fixed/floats/floats.hpp"
#include "src/fixed/format.hpp"
#include "src/fixed/operands.hpp"

namespace scanify::fixed {
namespace {

/// Follows which values cannot be negative. It takes the nodes in order.
class Signs {
 public:
  bool is_never_negative(const std::string& name, Scope& scope) const {
    const std::optional<Tensor> constant = scope.constant(name);
    return constant ? Range::of(*constant).low >= 0 : never_negative_.contains(name);
  }

  void follow(const NodeProto& node, Scope& scope) {
    if (gives_no_negative(node, scope)) never_negative_.insert(node.output().begin(), node.output().end());
  }

 private:
  bool gives_no_negative(const NodeProto& node, Scope& scope) const {
    if (is_any_op(node, {"Abs", "Exp", "HardSigmoid", "ReduceL1", "ReduceL2", "ReduceSumSquare", "Relu", "Sigmoid",
                         "Softmax", "Softplus", "Sqrt"})) {
      return true;
    }
    const auto holds = [&](const std::string& name) { return !name.empty() && is_never_negative(name, scope); };
    if (is_op(node, "Max")) return std::ranges::any_of(node.input(), holds);
    if (is_op(node, "Clip")) return holds(input_of(node, 1)) && (input_of(node, 2).empty() || holds(node.input(2)));
    if (is_op(node, "Pow")) {  // Only an odd exponent gives a negative number.
      return holds(input_of(node, 0)) || std::abs(std::fmod(number_in(input_of(node, 1), scope).value_or(1), 2)) != 1;
    }
    if (is_any_op(node, {"AveragePool", "GlobalAveragePool", "ReduceMean", "ReduceSum"})) {
      return holds(input_of(node, 0));
    }
    if (is_op(node, "Mul") && input_of(node, 0) == input_of(node, 1)) return true;
    if (is_any_op(node, {"Add", "Div", "MatMul", "Min", "Mul"})) return std::ranges::all_of(node.input(), holds);
    const std::vector<std::string> moved = moved_operands(node, scope);
    return !moved.empty() && std::ranges::all_of(moved, holds);
  }

  NameSet never_negative_;
};

Value with_a_guard(const Site& site, const Signs& signs, NodeFactory& f) {
  const NodeProto& node = site.node;
  const double exponent = is_op(node, "Pow") ? number_in(input_of(node, 1), site.graph).value_or(1) : 1;
  // The original gives NaN for a negative operand of these, so no result that it has is lost.
  const bool needs_no_negative = is_any_op(node, {"Log", "Sqrt"}) || exponent != std::floor(exponent);
  const bool divides = !divisor_of(node, site.graph).empty();
  const int operand = is_op(node, "Div") ? 1 : 0;
  const std::string& name = input_of(node, operand);
  if ((!divides && !needs_no_negative) || !is_activation(name, site.graph)) return {};

  const bool is_never_negative = signs.is_never_negative(name, site.graph);
  const NodeProto* before = site.graph.producer(name);
  const bool has_a_floor = before != nullptr && is_op(*before, "Max") && keeps_a_divisor_from_zero(*before, site.graph);
  const bool is_safe = divides ? has_a_floor : is_never_negative;
  if (is_safe || !(needs_no_negative || is_never_negative)) return {};
  Values operands;
  for (const std::string& input : node.input()) operands.push_back(f.value(input));
  Value& guarded = operands[operand];
  guarded = divides ? f.op("Max", {guarded, f.number(Type::float32, kLeastDivisor)}) : f.op("Relu", {guarded});
  return f.op(node.op_type(), operands);
}

}  // namespace

void guard_divisors_and_roots(Editor& editor) {
  Signs signs;
  rewrite_activations(editor, [&](const Site& site, NodeFactory& f) {
    signs.follow(site.node, site.graph);
    return with_a_guard(site, signs, f);
  });
}

}  // namespace scanify::fixed
