#include <algorithm>
#include <cmath>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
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
    if (is_op(node, "Pow")) return holds(input_of(node, 0)) || number_in(input_of(node, 1), scope) == 2;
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

/// A small number of a constant divisor could round to zero, which its reciprocal does not.
std::optional<Patch> as_product(const Site& site) {
  const std::optional<Tensor> divisor =
      is_op(site.node, "Div") ? site.graph.constant(input_of(site.node, 1)) : std::nullopt;
  if (!divisor) return std::nullopt;
  std::vector<double> factors = to_reals(*divisor);
  for (double& factor : factors) factor = 1 / factor;
  NodeFactory f(site.graph, label_of(site.node));
  const Value reciprocal = f.constant(real_tensor(Type::float32, factors, divisor->shape()), "reciprocal");
  return replacing(site, {f.value(site.node.input(0)) * reciprocal}, f);
}

std::optional<Patch> with_a_guard(const Site& site, const Signs& signs) {
  const NodeProto& node = site.node;
  const double exponent = is_op(node, "Pow") ? number_in(input_of(node, 1), site.graph).value_or(1) : 1;
  // The original gives NaN for a negative operand of these, so no result that it has is lost.
  const bool needs_no_negative = is_any_op(node, {"Log", "Sqrt"}) || exponent != std::floor(exponent);
  const bool divides = !divisor_of(node, site.graph).empty();
  const int operand = is_op(node, "Div") ? 1 : 0;
  const std::string& name = input_of(node, operand);
  if ((!divides && !needs_no_negative) || !is_activation(name, site.graph)) return std::nullopt;

  const bool is_never_negative = signs.is_never_negative(name, site.graph);
  const NodeProto* before = site.graph.producer(name);
  const bool has_a_floor = before != nullptr && is_op(*before, "Max") && keeps_a_divisor_from_zero(*before, site.graph);
  const bool is_safe = divides ? has_a_floor : is_never_negative;
  if (is_safe || !(needs_no_negative || is_never_negative)) return std::nullopt;
  NodeFactory f(site.graph, label_of(node));
  const Value guarded =
      divides ? f.op("Max", {f.value(name), f.number(Type::float32, kLeastDivisor)}) : f.op("Relu", {f.value(name)});
  NodeProto copy = node;
  copy.set_input(operand, guarded.name);
  f.add(std::move(copy));
  return f.take_patch();
}

}  // namespace

void guard_divisors_and_roots(Editor& editor) {
  Signs signs;
  Graph(editor).rewrite([&](const Site& site) -> std::optional<Patch> {
    const std::string& result = output_of(site.node, 0);
    if (site.graph.fact(result).type != Type::float32 || site.graph.constant(result)) return std::nullopt;
    signs.follow(site.node, site.graph);
    if (std::optional<Patch> patch = as_product(site)) return patch;
    return with_a_guard(site, signs);
  });
  editor.prune();
}

}  // namespace scanify::fixed
