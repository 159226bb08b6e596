// Reductions, and the normalizations that are made of them.

#include <algorithm>

#include "onnx_rewrite/analysis/axes.hpp"
#include "onnx_rewrite/spellings/spelling.hpp"

namespace onnx_rewrite {
namespace {

Ints axes_from(int64_t first, const Fact& fact) {
  Ints axes = first_numbers(fact.rank());
  axes.erase(axes.begin(), axes.begin() + checked_axis(first, fact.rank()));
  return axes;
}

/// Empty unless they are constant, and there are any.
Ints axes_to_reduce(const Operation& it) { return reduced_axes(it.node, it.f.scope()).value_or(Ints()); }

/// Another reduction, over the node's axes.
Value reduced_by(const std::string& op_type, const Value& value, const Operation& it) {
  const Ints axes = axes_to_reduce(it);
  return axes.empty() ? Value() : it.f.reduce(op_type, value, axes, int_attribute(it.node, "keepdims", 1) != 0);
}

Values with_plain_axes(const Operation& it) { return {reduced_by(it.node.op_type(), it[0], it)}; }

Values one_axis_at_a_time(const Operation& it) {
  const Ints axes = axes_to_reduce(it);
  if (axes.size() < 2 || !it.is_floating()) return {};
  Value result = it[0];
  for (size_t at = axes.size(); at > 0; --at) {
    result = it.f.reduce(it.node.op_type(), result, {axes[at - 1]}, int_attribute(it.node, "keepdims", 1) != 0);
  }
  return {result};
}

Values keeping_its_axes(const Operation& it) {
  const Ints axes = axes_to_reduce(it);
  const std::optional<Sizes> sizes = it.result().shape;
  if (axes.empty() || !sizes || int_attribute(it.node, "keepdims", 1) != 0) return {};
  return {it.f.reshape_to_sizes(it.f.reduce(it.node.op_type(), it[0], axes), *sizes)};
}

/// For a runtime that gets one rank wrong. The new axis is reduced too, or an optimizer would take it away again.
Values with_one_more_axis(const Operation& it) {
  Ints axes = axes_to_reduce(it);
  const int64_t last = it.input(0).rank();
  if (axes.empty() || last < 0) return {};
  axes.push_back(last);
  const bool keeps_axes = int_attribute(it.node, "keepdims", 1) != 0;
  const Value result = it.f.reduce(it.node.op_type(), it.f.unsqueeze(it[0], {last}), axes, keeps_axes);
  return {keeps_axes ? it.f.squeeze(result, last) : result};
}

/// How many elements go into each of the results. Nothing unless a float32 or a double can divide by it.
std::optional<double> reduced_count(const Operation& it) {
  Size count = 1;
  for (const int64_t axis : axes_to_reduce(it)) count = count * it.input(0).dim(axis);
  const bool is_wide = it.tolerates_rounding() && bits_of(it.input(0).type) > 16;
  return is_wide && count.if_known() > 0 ? std::optional(static_cast<double>(count.number())) : std::nullopt;
}

Values mean_as_sum(const Operation& it) {
  const std::optional<double> count = reduced_count(it);
  return count ? Values{reduced_by("ReduceSum", it[0], it) * it.number(1 / *count)} : Values();
}

Values sum_as_mean(const Operation& it) {
  const std::optional<double> count = reduced_count(it);
  return count ? Values{reduced_by("ReduceMean", it[0], it) * it.number(*count)} : Values();
}

Values sum_as_matmul(const Operation& it) {
  const Ints axes = axes_to_reduce(it);
  const std::optional<double> count = reduced_count(it);
  const std::optional<Sizes> sizes = it.result().shape;
  if (axes.empty() || !count || !sizes) return {};
  Ints order = first_numbers(it.input(0).rank());
  std::ranges::stable_partition(order, [&](int64_t axis) { return !std::ranges::binary_search(axes, axis); });
  const auto width = static_cast<int64_t>(*count);
  NodeFactory& f = it.f;
  const Value moved = std::ranges::is_sorted(order) ? it[0] : f.transpose(it[0], order);
  const Value rows = f.reshape_to_sizes(moved, {product_of(*sizes), width});
  const Value ones = f.constant(scalar(it.input(0).type, 1).broadcast({width, 1}), "ones");
  return rows ? Values{f.reshape_to_sizes(f.op("MatMul", {rows, ones}), *sizes)} : Values();
}

Values as_a_sum(const Operation& it) {
  if (bits_of(it.input(0).type) <= 16 || !it.is_floating()) return {};
  const Value sum = reduced_by("ReduceSum", is_op(it.node, "ReduceL1") ? it.f.op("Abs", {it[0]}) : it[0] * it[0], it);
  return {sum && is_op(it.node, "ReduceL2") ? it.f.op("Sqrt", {sum}) : sum};
}

Values min_as_max(const Operation& it) {
  const Value largest = it.is_floating() ? reduced_by("ReduceMax", it.f.op("Neg", {it[0]}), it) : Value();
  return largest ? Values{it.f.op("Neg", {largest})} : Values();
}

Values global_pool_as_reduction(const Operation& it) {
  return {it.f.reduce(is_op(it.node, "GlobalMaxPool") ? "ReduceMax" : "ReduceMean", it[0], axes_from(2, it.input(0)))};
}

/// Before opset 13 it worked on all the axes from its own on, as one.
Ints softmax_axes(const Operation& it) {
  return it.f.opset() >= 13 ? Ints{it.axis(-1)} : axes_from(it.axis(1), it.input(0));
}

Values softmax_on_last_axis(const Operation& it) {
  const Ints axes = softmax_axes(it);
  Ints order = first_numbers(it.input(0).rank());
  const Attributes last{int_attr("axis", order.back())};
  if (axes.size() > 1) {
    const Value rows = it.f.op("Flatten", {it[0]}, {int_attr("axis", axes[0])});
    const Value result = it.f.op(it.node.op_type(), {rows}, {int_attr("axis", 1)});
    const std::optional<Shape> shape = it.input(0).fixed_shape();
    return {shape ? it.f.reshape(result, *shape) : it.f.op("Reshape", {result, it.f.op("Shape", {it[0]})})};
  }
  if (axes[0] == order.back()) return {it.f.op(it.node.op_type(), {it[0]}, last)};
  std::swap(order[axes[0]], order.back());
  return {it.f.transpose(it.f.op(it.node.op_type(), {it.f.transpose(it[0], order)}, last), order)};
}

Values softmax_by_definition(const Operation& it) {
  NodeFactory& f = it.f;
  const Value shifted = it[0] - f.reduce("ReduceMax", it[0], softmax_axes(it));
  const Value powers = f.op("Exp", {shifted});
  const Value sum = f.reduce("ReduceSum", powers, softmax_axes(it));
  return {is_op(it.node, "Softmax") ? powers / sum : shifted - f.op("Log", {sum})};
}

/// Brings the value to a variance of 1 along the axes and, if it `centers`, to a mean of 0. Squares would overflow in
/// 16 bits, so those types are widened.
Value standardized(const Value& value, const Ints& axes, bool centers, const Operation& it) {
  NodeFactory& f = it.f;
  const Type type = it.input(0).type;
  const Type wide = bits_of(type) == 16 ? Type::float32 : type;
  Value x = wide == type ? value : f.cast(value, wide);
  if (centers) x = x - f.reduce("ReduceMean", x, axes);
  const Value variance = f.reduce("ReduceMean", x * x, axes);
  x = x / f.op("Sqrt", {variance + f.number(wide, float_attribute(it.node, "epsilon", 1e-5F))});
  return wide == type ? x : f.cast(x, type);
}

/// A list with one entry for each channel, in a shape that broadcasts against the data.
Value for_each_channel(const Value& list, const Operation& it) {
  Shape shape(axes_from(1, it.input(0)).size(), 1);
  shape[0] = -1;
  return it.f.op("Reshape", {list, it.f.ints(shape)});
}

bool has_one_type(const Operation& it) {
  const auto fits = [&](const std::string& name) {
    return name.empty() || it.f.scope().fact(name).type == it.input(0).type;
  };
  return std::ranges::all_of(it.node.input(), fits);
}

Values layer_normalization(const Operation& it) {
  if (!has_one_type(it)) return {};
  const bool centers = is_op(it.node, "LayerNormalization");
  return {(standardized(it[0], axes_from(it.axis(-1), it.input(0)), centers, it) * it[1]) + it[2]};
}

Values instance_normalization(const Operation& it) {
  const Value scaled = standardized(it[0], axes_from(2, it.input(0)), true, it) * for_each_channel(it[1], it);
  return {scaled + for_each_channel(it[2], it)};
}

Values group_normalization(const Operation& it) {
  if (it.f.opset() < 21) return {};  // It had a scale for each group, by mistake.
  NodeFactory& f = it.f;
  const Value groups = f.op("Reshape", {it[0], f.ints({0, int_attribute(it.node, "num_groups", 1), -1})});
  const Value even = standardized(groups, {2}, true, it);
  const std::optional<Shape> shape = it.input(0).fixed_shape();
  const Value whole = shape ? f.reshape(even, *shape) : f.op("Reshape", {even, f.op("Shape", {it[0]})});
  const Value scaled = whole * for_each_channel(it[1], it);
  return {scaled + for_each_channel(it[2], it)};
}

Values batch_normalization(const Operation& it) {
  const bool is_training = it.node.output_size() > 1 || int_attribute(it.node, "training_mode", 0) != 0;
  if (is_training || int_attribute(it.node, "spatial", 1) != 1 || !has_one_type(it)) return {};
  const Value factor = it[1] / it.f.op("Sqrt", {it[4] + it.number("epsilon", 1e-5F)});
  const bool centers_first = bits_of(it.input(0).type) == 16;  // Or a large mean would cancel most digits.
  const Value scaled = (centers_first ? it[0] - for_each_channel(it[3], it) : it[0]) * for_each_channel(factor, it);
  return {scaled + for_each_channel(centers_first ? it[2] : it[2] - (it[3] * factor), it)};
}

}  // namespace

Spellings normalization_spellings() {
  const std::vector<std::string_view> reductions{"ReduceL1",  "ReduceL2",       "ReduceLogSum", "ReduceLogSumExp",
                                                 "ReduceMax", "ReduceMean",     "ReduceMin",    "ReduceProd",
                                                 "ReduceSum", "ReduceSumSquare"};
  return {{reductions, with_plain_axes},
          {reductions, keeping_its_axes},
          {{"ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum"}, one_axis_at_a_time},
          {reductions, with_one_more_axis},
          {{"ReduceMean"}, mean_as_sum},
          {{"ReduceSum"}, sum_as_mean},
          {{"ReduceSum"}, sum_as_matmul},
          {{"ReduceL1", "ReduceL2", "ReduceSumSquare"}, as_a_sum},
          {{"ReduceMin"}, min_as_max},
          {{"GlobalAveragePool", "GlobalMaxPool"}, global_pool_as_reduction},
          {{"Hardmax", "LogSoftmax", "Softmax"}, softmax_on_last_axis},
          {{"LogSoftmax", "Softmax"}, softmax_by_definition},
          {{"LayerNormalization", "RMSNormalization"}, layer_normalization},
          {{"InstanceNormalization"}, instance_normalization},
          {{"GroupNormalization"}, group_normalization},
          {{"BatchNormalization"}, batch_normalization}};
}

}  // namespace onnx_rewrite
