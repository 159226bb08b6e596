// The operators that give a value another shape, repeat it, or measure it.

#include <algorithm>

#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/spellings/spelling.hpp"

namespace onnx_rewrite {
namespace {

constexpr int64_t kMaxJoinedCopies = 1024;

Values its_operand(const Operation& it) {
  const bool is_training = is_op(it.node, "Dropout") && it[2] && it.input(2).only_element() != 0;
  return is_training ? Values() : Values{it[0]};
}

Values as_reshape(const Operation& it) {
  const std::optional<Sizes> sizes = it.result().shape;
  if (!sizes || it.result().runtimes_disagree_on_shape() || !changes_only_the_shape(it.node, it.f.scope())) return {};
  return {it.f.reshape_to_sizes(it[0], *sizes)};
}

Values with_positive_axis(const Operation& it) {
  if (int_attribute(it.node, "axis", 0) >= 0) return {};
  NodeProto node = it.node;
  set_attribute(node, int_attr("axis", it.axis(0)));
  return it.f.op(node.op_type(), it.operands(), {node.attribute().begin(), node.attribute().end()}, node.output_size());
}

/// A runtime that drops an Identity also drops a Reshape that changes nothing, but not a second Mul or Tanh.
Values computed_again(const Operation& it) {
  const NodeProto* source = it.f.scope().producer(input_of(it.node, 0));
  if (source == nullptr || traits_of(*source).elements != Elements::pointwise) return {};
  const Operation again{*source, it.f, it.leeway};
  return {again.again(again.operands())};
}

/// Keeps a body's outputs apart in a runtime that drops an Identity.
Values negated_twice(const Operation& it) {
  return it.f.depth() > 0 && it.is_floating() ? Values{it.f.op("Neg", {it.f.op("Neg", {it[0]})})} : Values();
}

Values copy_as_transpose(const Operation& it) {
  return it.input(0).rank() > 0 ? Values{it.f.transpose(it[0], first_numbers(it.input(0).rank()))} : Values();
}

Values copy_as_product(const Operation& it) { return it.is_floating() ? Values{it[0] * it.number(1)} : Values(); }

/// With `allowzero`, a 0 in the shape gives an empty tensor. Without it, a 0 copies the size that the data has there.
/// If that is not 0 the Reshape fails, unless a second size is 0 too.
Values reshape_without_allowzero(const Operation& it) {
  const int64_t rank = it.input(1).dim(0).if_known().value_or(-1);
  if (int_attribute(it.node, "allowzero", 0) == 0 || rank < 0 || rank > kMaxContent) return {};
  NodeFactory& f = it.f;
  const Sizes sizes = it.input(1).content.value_or(Sizes(rank));
  const auto may_be_zero = [](const Size& size) { return size != -1 && !size.is_positive(); };
  const auto free_sizes = std::ranges::count_if(sizes, [](const Size& size) { return !is_known(size); });
  if (std::ranges::count(sizes, 0) == 0 && (free_sizes < 2 || std::ranges::none_of(sizes, may_be_zero))) {
    return {f.op("Reshape", {it[0], it[1]})};
  }
  // Each axis is cut at the number of elements. So empty data gets size 0 on all axes, and other data stays whole.
  Ints column(rank, 1);
  column[0] = -1;
  const Value zeros = f.ints(Ints(rank, 0));
  const Value data = f.op("Slice", {f.op("Reshape", {it[0], f.ints(column)}), zeros, f.op("Size", {it[0]}) + zeros});
  return {f.op("Reshape", {data, it[1]})};
}

Values part_of_whole_shape(const Operation& it) {
  if (it.node.attribute().empty()) return {};
  const int64_t end = int_attribute(it.node, "end", kToTheEnd);
  return {it.f.slice(it.f.op("Shape", {it[0]}), 0, int_attribute(it.node, "start", 0), end)};
}

Values size_as_product(const Operation& it) {
  return {it.f.reduce("ReduceProd", it.f.op("Shape", {it[0]}), {0}, false)};
}

Values fill_as_expand(const Operation& it) {
  const std::optional<Tensor> fill = fill_of(it.node, it.f.editor());
  return fill ? Values{it.f.op("Expand", {it.f.value(it.f.name_of(it.f.constant(*fill, "fill"))), it[0]})} : Values();
}

Values range_as_count(const Operation& it) {
  const bool counts = it.input(0).only_element() == 0 && it.input(2).only_element() == 1;
  if (!counts || !it.input(1).only_element().is_positive() || it.input(0).type != Type::int64) return {};
  return {it.f.count_without_range(it.f.unsqueeze(it[1], {0}))};
}

/// How often an Expand repeats each axis of its result.
std::optional<Ints> repeats_of_expand(const Operation& it) {
  const Fact data = it.input(0);
  const Fact result = it.result();
  if (!data.shape || !result.shape) return std::nullopt;
  Sizes repeats;
  for (int64_t axis = -result.rank(); axis < 0; ++axis) {
    const Size own = axis < -data.rank() ? 1 : data.dim(axis);
    if (own != result.dim(axis) && own != 1) return std::nullopt;
    repeats.push_back(own == result.dim(axis) ? 1 : result.dim(axis));
  }
  return numbers_in(repeats);
}

Values expand_as_tile(const Operation& it) {
  const std::optional<Ints> repeats = repeats_of_expand(it);
  if (!repeats) return {};
  const Ints new_axes = first_numbers(std::ssize(*repeats) - it.input(0).rank());
  return {it.f.op("Tile", {new_axes.empty() ? it[0] : it.f.unsqueeze(it[0], new_axes), it.f.ints(*repeats)})};
}

Values expand_as_product(const Operation& it) {
  const std::optional<Ints> repeats = repeats_of_expand(it);
  if (!repeats || element_count(*repeats) > kMaxFilledElements) return {};
  return {it[0] * it.f.constant(scalar(it.input(0).type, 1).broadcast(*repeats), "ones")};
}

Values tile_as_concat(const Operation& it) {
  const std::optional<Ints> repeats = it.list("", 1);
  if (!repeats) return {};
  Value result = it[0];
  for (int64_t axis = 0; const int64_t count : *repeats) {
    if (count < 1 || count > kMaxJoinedCopies) return {};
    result = it.f.concat(Values(count, result), axis++);
  }
  return {result};
}

/// A Where whose condition is one known value only broadcasts.
Values known_choice_as_expand(const Operation& it) {
  const Size condition = it.input(0).only_element();
  if (!is_known(condition) || it.input(0).rank() != 0) return {};
  return {it.f.op("Expand", {it[condition != 0 ? 1 : 2], it.f.op("Shape", {it[condition != 0 ? 2 : 1]})})};
}

}  // namespace

Spellings shape_spellings() {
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
