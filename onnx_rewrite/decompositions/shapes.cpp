// The operators that give a value another shape, repeat it, or measure it.

#include <algorithm>

#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/decompositions/decomposition.hpp"
#include "onnx_rewrite/graph/operators.hpp"

namespace onnx_rewrite {
namespace {

constexpr int64_t kMaxJoinedCopies = 1024;

Values its_operand(const Operation& op) {
  const bool is_training = is_op(op.node, "Dropout") && op[2] && op.input(2).only_element() != 0;
  return is_training ? Values() : Values{op[0]};
}

Values as_reshape(const Operation& op) {
  const std::optional<Sizes> sizes = op.result().shape;
  if (!sizes || op.result().runtimes_disagree_on_shape() || !changes_only_the_shape(op.node, op.f.scope())) return {};
  return {op.f.reshape_to_sizes(op[0], *sizes)};
}

Values with_positive_axis(const Operation& op) {
  if (int_attribute(op.node, "axis", 0) >= 0) return {};
  NodeProto node = op.node;
  set_attribute(node, int_attr("axis", op.axis(0)));
  return op.f.op(node.op_type(), op.operands(), {node.attribute().begin(), node.attribute().end()}, node.output_size());
}

/// A runtime that drops an Identity also drops a Reshape that changes nothing, but not a second Mul or Tanh.
Values computed_again(const Operation& op) {
  const NodeProto* source = op.f.scope().producer(input_of(op.node, 0));
  if (source == nullptr || traits_of(*source).elements != Elements::pointwise) return {};
  const Operation again{{*source, op.scope}, op.f, op.leeway};
  return {again.again(again.operands())};
}

/// Keeps a body's outputs apart in a runtime that drops an Identity.
Values negated_twice(const Operation& op) {
  return op.f.depth() > 0 && op.is_floating() ? Values{op.f.op("Neg", {op.f.op("Neg", {op[0]})})} : Values();
}

Values copy_as_transpose(const Operation& op) {
  return op.input(0).rank() > 0 ? Values{op.f.transpose(op[0], first_numbers(op.input(0).rank()))} : Values();
}

Values copy_as_product(const Operation& op) { return op.is_floating() ? Values{op[0] * op.number(1)} : Values(); }

/// With `allowzero`, a 0 in the shape gives an empty tensor. Without it, a 0 copies the size that the data has there.
/// If that is not 0 the Reshape fails, unless a second size is 0 too.
Values reshape_without_allowzero(const Operation& op) {
  const int64_t rank = op.input(1).dim(0).if_known().value_or(-1);
  if (int_attribute(op.node, "allowzero", 0) == 0 || rank < 0 || rank > kMaxContent) return {};
  NodeFactory& f = op.f;
  const Sizes sizes = op.input(1).content.value_or(Sizes(rank));
  const auto may_be_zero = [](const Size& size) { return size != -1 && !size.is_positive(); };
  const auto dynamic_dims = std::ranges::count_if(sizes, [](const Size& size) { return !is_known(size); });
  if (std::ranges::count(sizes, 0) == 0 && (dynamic_dims < 2 || std::ranges::none_of(sizes, may_be_zero))) {
    return {f.op("Reshape", {op[0], op[1]})};
  }
  // Each axis is cut at the number of elements. So empty data gets size 0 on all axes, and other data stays whole.
  Ints column(rank, 1);
  column[0] = -1;
  const Value zeros = f.ints(Ints(rank, 0));
  const Value data = f.op("Slice", {f.op("Reshape", {op[0], f.ints(column)}), zeros, f.op("Size", {op[0]}) + zeros});
  return {f.op("Reshape", {data, op[1]})};
}

Values part_of_whole_shape(const Operation& op) {
  if (op.node.attribute().empty()) return {};
  const int64_t end = int_attribute(op.node, "end", kToTheEnd);
  return {op.f.slice(op.f.op("Shape", {op[0]}), 0, int_attribute(op.node, "start", 0), end)};
}

Values size_as_product(const Operation& op) {
  return {op.f.reduce("ReduceProd", op.f.op("Shape", {op[0]}), {0}, false)};
}

Values fill_as_expand(const Operation& op) {
  const std::optional<Tensor> fill = fill_of(op.node, op.f.editor());
  return fill ? Values{op.f.op("Expand", {op.f.value(op.f.name_of(op.f.constant(*fill, "fill"))), op[0]})} : Values();
}

Values range_as_count(const Operation& op) {
  const bool counts = op.input(0).only_element() == 0 && op.input(2).only_element() == 1;
  if (!counts || !op.input(1).only_element().is_positive() || op.input(0).type != Type::int64) return {};
  return {op.f.count_without_range(op.f.unsqueeze(op[1], {0}))};
}

/// How often an Expand repeats each axis of its result.
std::optional<Ints> repeats_of_expand(const Operation& op) {
  const Fact data = op.input(0);
  const Fact result = op.result();
  if (!data.shape || !result.shape) return std::nullopt;
  Sizes repeats;
  for (int64_t axis = -result.rank(); axis < 0; ++axis) {
    const Size own = axis < -data.rank() ? 1 : data.dim(axis);
    if (own != result.dim(axis) && own != 1) return std::nullopt;
    repeats.push_back(own == result.dim(axis) ? 1 : result.dim(axis));
  }
  return numbers_in(repeats);
}

Values expand_as_tile(const Operation& op) {
  const std::optional<Ints> repeats = repeats_of_expand(op);
  if (!repeats) return {};
  const Ints new_axes = first_numbers(std::ssize(*repeats) - op.input(0).rank());
  return {op.f.op("Tile", {new_axes.empty() ? op[0] : op.f.unsqueeze(op[0], new_axes), op.f.ints(*repeats)})};
}

Values expand_as_product(const Operation& op) {
  const std::optional<Ints> repeats = repeats_of_expand(op);
  if (!repeats || element_count(*repeats) > kMaxFilledElements) return {};
  return {op[0] * op.f.constant(scalar(op.input(0).type, 1).broadcast(*repeats), "ones")};
}

Values tile_as_concat(const Operation& op) {
  const std::optional<Ints> repeats = op.list("", 1);
  if (!repeats) return {};
  Value result = op[0];
  for (int64_t axis = 0; const int64_t count : *repeats) {
    if (count < 1 || count > kMaxJoinedCopies) return {};
    result = op.f.concat(Values(count, result), axis++);
  }
  return {result};
}

/// A Where whose condition is one known value only broadcasts.
Values known_choice_as_expand(const Operation& op) {
  const Size condition = op.input(0).only_element();
  if (!is_known(condition) || op.input(0).rank() != 0) return {};
  return {op.f.op("Expand", {op[condition != 0 ? 1 : 2], op.f.op("Shape", {op[condition != 0 ? 2 : 1]})})};
}

}  // namespace

Decompositions shape_decompositions() {
  return {{{"Dropout", "Identity"}, its_operand},
          {{"Identity"}, computed_again},
          {{"Identity"}, negated_twice},
          {{"ArgMax", "ArgMin", "Concat", "Flatten", "Gather", "Split"}, with_positive_axis},
          {{"Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}, as_reshape},
          {{"Identity"}, copy_as_transpose},
          {{"Identity"}, copy_as_product},
          {{"Reshape"}, reshape_without_allowzero},
          {{"Shape"}, part_of_whole_shape},
          {{"Size"}, size_as_product},
          {{"ConstantOfShape"}, fill_as_expand},
          {{"Range"}, range_as_count},
          {{"Expand"}, expand_as_tile},
          {{"Expand"}, expand_as_product},
          {{"Tile"}, tile_as_concat},
          {{"Where"}, known_choice_as_expand}};
}

}  // namespace onnx_rewrite
