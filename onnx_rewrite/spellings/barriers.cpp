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
          {{"ConvTranspose"}, with_negated_weights}};
}

}  // namespace onnx_rewrite
