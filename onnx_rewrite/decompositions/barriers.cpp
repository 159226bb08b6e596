// For runtimes that merge nodes wrongly. Each decomposition keeps them apart with nodes that change nothing.

#include <algorithm>

#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/decompositions/decomposition.hpp"

namespace onnx_rewrite {
namespace {

/// This serves a runtime that fuses a node with its readers, and forgets that its result is an output too.
Values then_copied(const Operation& op) {
  if (std::ranges::count(op.f.editor().graph().output(), op.node.output(0), &ValueInfoProto::name) == 0) return {};
  return {op.f.op("Identity", {op.again(op.operands())})};
}

/// The Reshape changes nothing, but keeps a runtime from fusing the next node into this one.
Values before_a_reshape(const Operation& op) {
  const Shape shape = op.result().fixed_shape().value_or(Shape());
  return element_count(shape) > 0 && !shape.empty()
             ? Values{op.f.op("Reshape", {op.again(op.operands()), op.f.ints(shape)})}
             : Values();
}

/// Keeps a runtime from fusing the product with the node before it.
Values matmul_of_negated(const Operation& op) {
  return op.is_floating() ? Values{op.f.op("Neg", {op.again({op.f.op("Neg", {op[0]}), op[1]})})} : Values();
}

/// Keeps a runtime from fusing arithmetic with a constant into the node before it. Each of these is exact.
Values on_negated_operands(const Operation& op) {
  if (!op.is_floating() || op.node.input_size() != 2 || op.constant(0).has_value() == op.constant(1).has_value()) {
    return {};
  }
  NodeFactory& f = op.f;
  const auto negated = [&](int at) { return f.op("Neg", {op[at]}); };
  const int variable = op.constant(0) ? 1 : 0;
  if (is_op(op.node, "Add")) return {f.op("Sub", {op[1 - variable], negated(variable)})};
  if (is_op(op.node, "Sub")) return {f.op("Sub", {negated(1), negated(0)})};
  if (is_any_op(op.node, {"Div", "Mul"})) return {op.again({negated(0), negated(1)})};
  return {f.op("Neg", {f.op(is_op(op.node, "Max") ? "Min" : "Max", {negated(0), negated(1)})})};
}

/// Gives the node weights of its own. A mere copy of them would be merged with the original again.
Values with_negated_weights(const Operation& op) {
  Values operands = op.operands();
  for (const int at : {0, 1}) operands.at(at) = op.f.op("Neg", {op[at]});
  return op.constant(1) && op.is_floating() ? Values{op.again(operands)} : Values();
}

}  // namespace

Values on_copies_of_regrouped_operands(const Operation& op) {
  const auto needs_a_copy = [&](const std::string& name) {
    return is_floating(op.scope.fact(name).type) && is_regrouped(name, op.scope);
  };
  const auto copies_in = [&](NodeFactory& f) {
    Values operands = op.operands();
    for (Value& operand : operands) {
      if (needs_a_copy(operand.name)) operand = f.op("Mul", {operand, f.number(f.fact(operand).type, 1)});
    }
    return operands;
  };
  const bool helps = op.node.output_size() == 1 && subgraphs(op.node).empty() &&
                     std::ranges::any_of(op.node.input(), needs_a_copy) &&
                     op.accepts([&](NodeFactory& trial) { op.again(copies_in(trial), trial); });
  return helps ? Values{op.again(copies_in(op.f))} : Values();
}

bool is_fusable_activation(const NodeProto& node) {
  return is_any_op(node, {"Clip", "Elu", "Erf", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu", "Sigmoid",
                          "Tanh", "ThresholdedRelu"});
}

Values after_two_negations(const Operation& op) {
  const auto build = [&](NodeFactory& f) {
    Values operands = op.operands();
    operands[0] = f.op("Neg", {f.op("Neg", {op[0]})});
    return op.again(operands, f);
  };
  return op.is_floating() && op.accepts(build) ? Values{build(op.f)} : Values();
}

Decompositions barrier_decompositions() {
  return {{{"Div", "MatMul", "Sigmoid", "Softplus"}, then_copied},
          {{"MatMul", "Pow"}, before_a_reshape},
          {{"MatMul"}, matmul_of_negated},
          {{"Add", "Div", "Max", "Min", "Mul", "Sub"}, on_negated_operands},
          {{"ConvTranspose"}, with_negated_weights}};
}

}  // namespace onnx_rewrite
