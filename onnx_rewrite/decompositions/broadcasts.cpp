// For runtimes that broadcast less than ONNX does. Those that were built for images do so only along the channels.

#include <algorithm>

#include "onnx_rewrite/decompositions/decomposition.hpp"

namespace onnx_rewrite {
namespace {

Values with_equal_ranks(const Operation& op) {
  const int64_t rank = op.result().rank();
  Values operands = op.operands();
  for (int at = 0; at < op.node.input_size(); ++at) {
    const int64_t own = op.input(at).rank();
    if (own < (is_op(op.node, "MatMul") ? 2 : 0) || own > rank) return {};
    if (own < rank) operands[at] = op.f.unsqueeze(op[at], first_numbers(rank - own));
  }
  return {op.again(operands)};
}

Values with_equal_batches(const Operation& op) {
  const Shape result = op.result().fixed_shape().value_or(Shape());
  Values operands = op.operands();
  for (int at = 0; at < op.node.input_size(); ++at) {
    const Shape own = op.input(at).fixed_shape().value_or(Shape());
    if (own.size() < 3 || result.size() < own.size()) return {};
    Shape shape = result;
    std::copy(own.end() - 2, own.end(), shape.end() - 2);
    if (shape != own) operands[at] = op.f.op("Expand", {op[at], op.f.ints(shape)});
  }
  return {op.again(operands)};
}

/// Expands each operand that is no constant to the shape of the result.
Values expanded_beforehand(const Operation& op) {
  const std::optional<Shape> shape = op.result().fixed_shape();
  Values operands;
  for (int at = 0; shape && at < op.node.input_size(); ++at) {
    const bool stays = op.constant(at) || op.input(at).fixed_shape() == shape;
    operands.push_back(stays ? op[at] : op.f.op("Expand", {op[at], op.f.ints(*shape)}));
  }
  return shape ? Values{op.again(operands)} : Values();
}

/// Merges the axes along which the constant varies into one, which becomes axis 1.
Values along_the_channels(const Operation& op) {
  const Shape shape = op.result().fixed_shape().value_or(Shape());
  Shape own = op.input(1).fixed_shape().value_or(Shape());
  if (op.node.input_size() != 2 || !op.constant(1) || op.input(0).fixed_shape() != shape || own.size() > shape.size()) {
    return {};
  }
  own.insert(own.begin(), shape.size() - own.size(), 1);
  const auto varies = [](int64_t size) { return size != 1; };
  const int64_t first = std::ranges::find_if(own, varies) - own.begin();
  int64_t end = std::ssize(own);
  while (end > first && own[end - 1] == 1) --end;
  std::copy(shape.begin() + first, shape.begin() + end, own.begin() + first);
  const auto count = [&](int64_t from, int64_t to) {
    return element_count({shape.begin() + from, shape.begin() + to}).value_or(0);
  };
  Shape merged{count(0, first), count(first, end), count(end, std::ssize(shape)), 1};
  if (element_count(merged) < 1) return {};
  merged.resize(merged[2] == 1 ? 2 : 4);
  Shape channels(merged.size() - 1, 1);
  channels[0] = merged[1];
  NodeFactory& f = op.f;
  const Value constant = f.reshape(f.op("Expand", {op[1], f.ints(own)}), channels);
  return {f.reshape(op.again({f.reshape(op[0], merged), constant}), shape)};
}

/// This serves a runtime whose tensors must have two axes or more.
Values on_one_row(const Operation& op) {
  if (op.result().rank() != 1) return {};
  Values rows;
  for (int at = 0; at < op.node.input_size(); ++at) {
    if (op.input(at).rank() != 1) return {};
    rows.push_back(op.f.unsqueeze(op[at], {0}));
  }
  return {op.f.squeeze(is_op(op.node, "Concat") ? op.f.concat(rows, 1) : op.again(rows), 0)};
}

}  // namespace

bool is_for_each_channel(const Fact& constant, const Fact& other) {
  if (!constant.shape || constant.rank() > other.rank()) return false;
  const Size count = product_of(*constant.shape);
  return count == 1 || (constant.rank() == other.rank() - 1 && count == constant.dim(0) && count == other.dim(1));
}

Decompositions broadcast_decompositions() {
  return {{{"Add", "Div", "MatMul", "Max", "Min", "Mul", "Pow", "Sub", "Where"}, with_equal_ranks},
          {{"MatMul"}, with_equal_batches},
          {{"Add", "Div", "Max", "Min", "Mul", "Pow", "Sub", "Where"}, expanded_beforehand},
          {{"Add", "Mul", "PRelu"}, along_the_channels},
          {{"Add", "Concat", "Div", "Max", "Min", "Mul", "Sub"}, on_one_row}};
}

}  // namespace onnx_rewrite
