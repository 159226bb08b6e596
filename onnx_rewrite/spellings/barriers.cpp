// For runtimes that merge nodes wrongly. Each spelling keeps them apart with nodes that change nothing.

#include <algorithm>

#include "onnx_rewrite/spellings/spelling.hpp"

namespace onnx_rewrite {
namespace {

/// For a runtime that fuses a node with its readers, and forgets that its result is an output too.
Values then_copied(const Operation& it) {
  if (std::ranges::count(it.f.editor().graph().output(), it.node.output(0), &ValueInfoProto::name) == 0) return {};
  return {it.f.op("Identity", {it.again(it.operands())})};
}

/// The Reshape changes nothing, but keeps a runtime from fusing the next node into this one.
Values before_a_reshape(const Operation& it) {
  const Shape shape = it.result().fixed_shape().value_or(Shape());
  return element_count(shape) > 0 && !shape.empty()
             ? Values{it.f.op("Reshape", {it.again(it.operands()), it.f.ints(shape)})}
             : Values();
}

/// Keeps a runtime from fusing the product with the node before it.
Values matmul_of_negated(const Operation& it) {
  return it.is_floating() ? Values{it.f.op("Neg", {it.again({it.f.op("Neg", {it[0]}), it[1]})})} : Values();
}

/// Keeps a runtime from fusing arithmetic with a constant into the node before it. Each of these is exact.
Values on_negated_operands(const Operation& it) {
  if (!it.is_floating() || it.node.input_size() != 2 || it.constant(0).has_value() == it.constant(1).has_value()) {
    return {};
  }
  NodeFactory& f = it.f;
  const auto negated = [&](int at) { return f.op("Neg", {it[at]}); };
  const int variable = it.constant(0) ? 1 : 0;
  if (is_op(it.node, "Add")) return {f.op("Sub", {it[1 - variable], negated(variable)})};
  if (is_op(it.node, "Sub")) return {f.op("Sub", {negated(1), negated(0)})};
  if (is_any_op(it.node, {"Div", "Mul"})) return {it.again({negated(0), negated(1)})};
  return {f.op("Neg", {f.op(is_op(it.node, "Max") ? "Min" : "Max", {negated(0), negated(1)})})};
}

/// Gives the node weights of its own. A mere copy of them would be merged with the original again.
Values with_negated_weights(const Operation& it) {
  Values operands = it.operands();
  for (const int at : {0, 1}) operands.at(at) = it.f.op("Neg", {it[at]});
  return it.constant(1) && it.is_floating() ? Values{it.again(operands)} : Values();
}

}  // namespace

Spellings barrier_spellings() {
  return {{{"Div", "MatMul", "Sigmoid", "Softplus"}, then_copied},
          {{"MatMul", "Pow"}, before_a_reshape},
          {{"MatMul"}, matmul_of_negated},
          {{"Add", "Div", "Max", "Min", "Mul", "Sub"}, on_negated_operands},
          {{"ConvTranspose"}, with_negated_weights}};
}

}  // namespace onnx_rewrite
