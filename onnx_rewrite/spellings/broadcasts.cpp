// For runtimes that broadcast less than ONNX does. Those that were built for images do so only along the channels.

#include <algorithm>

#include "onnx_rewrite/spellings/spelling.hpp"

namespace onnx_rewrite {
namespace {

Values with_equal_ranks(const Operation& it) {
  const int64_t rank = it.result().rank();
  Values operands = it.operands();
  for (int at = 0; at < it.node.input_size(); ++at) {
    const int64_t own = it.input(at).rank();
    if (own < (is_op(it.node, "MatMul") ? 2 : 0) || own > rank) return {};
    if (own < rank) operands[at] = it.f.unsqueeze(it[at], first_numbers(rank - own));
  }
  return {it.again(operands)};
}

Values with_equal_batches(const Operation& it) {
  const Shape result = it.result().fixed_shape().value_or(Shape());
  Values operands = it.operands();
  for (int at = 0; at < it.node.input_size(); ++at) {
    const Shape own = it.input(at).fixed_shape().value_or(Shape());
    if (own.size() < 3 || result.size() < own.size()) return {};
    Shape shape = result;
    std::copy(own.end() - 2, own.end(), shape.end() - 2);
    if (shape != own) operands[at] = it.f.op("Expand", {it[at], it.f.ints(shape)});
  }
  return {it.again(operands)};
}

/// Expands each operand that is no constant to the shape of the result.
Values expanded_beforehand(const Operation& it) {
  const std::optional<Shape> shape = it.result().fixed_shape();
  Values operands;
  for (int at = 0; shape && at < it.node.input_size(); ++at) {
    const bool stays = it.constant(at) || it.input(at).fixed_shape() == shape;
    operands.push_back(stays ? it[at] : it.f.op("Expand", {it[at], it.f.ints(*shape)}));
  }
  return shape ? Values{it.again(operands)} : Values();
}

/// Merges the axes along which the constant varies into one, which becomes axis 1.
Values along_the_channels(const Operation& it) {
  const Shape shape = it.result().fixed_shape().value_or(Shape());
  Shape own = it.input(1).fixed_shape().value_or(Shape());
  if (it.node.input_size() != 2 || !it.constant(1) || it.input(0).fixed_shape() != shape || own.size() > shape.size()) {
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
  NodeFactory& f = it.f;
  const Value constant = f.reshape(f.op("Expand", {it[1], f.ints(own)}), channels);
  return {f.reshape(it.again({f.reshape(it[0], merged), constant}), shape)};
}

/// For a runtime whose tensors have two axes or more.
Values on_one_row(const Operation& it) {
  if (it.result().rank() != 1) return {};
  Values rows;
  for (int at = 0; at < it.node.input_size(); ++at) {
    if (it.input(at).rank() != 1) return {};
    rows.push_back(it.f.unsqueeze(it[at], {0}));
  }
  return {it.f.squeeze(is_op(it.node, "Concat") ? it.f.concat(rows, 1) : it.again(rows), 0)};
}

}  // namespace

bool is_for_each_channel(const Fact& constant, const Fact& other) {
  if (!constant.shape || constant.rank() > other.rank()) return false;
  const Size count = product_of(*constant.shape);
  return count == 1 || (constant.rank() == other.rank() - 1 && count == constant.dim(0) && count == other.dim(1));
}

Spellings broadcast_spellings() {
  return {{{"Add", "Div", "MatMul", "Max", "Min", "Mul", "Pow", "Sub", "Where"}, with_equal_ranks},
          {{"MatMul"}, with_equal_batches},
          {{"Add", "Div", "Max", "Min", "Mul", "Pow", "Sub", "Where"}, expanded_beforehand},
          {{"Add", "Mul", "PRelu"}, along_the_channels},
          {{"Add", "Concat", "Div", "Max", "Min", "Mul", "Sub"}, on_one_row}};
}

}  // namespace onnx_rewrite
