// Reductions, and the normalizations that are made of them.

#include <algorithm>
#include <limits>

#include "onnx_rewrite/analysis/axes.hpp"
#include "onnx_rewrite/decompositions/decomposition.hpp"
#include "onnx_rewrite/operators/reduce.hpp"

namespace onnx_rewrite {
namespace {

Ints axes_from(int64_t first, const Fact& fact) {
  Ints axes = first_numbers(fact.rank());
  axes.erase(axes.begin(), axes.begin() + checked_axis(first, fact.rank()));
  return axes;
}

/// The list is empty unless the axes are constant.
Ints axes_to_reduce(const Operation& op) { return reduced_axes(op.node, op.f.scope()).value_or(Ints()); }

/// Another reduction, over the node's axes.
Value reduced_by(const std::string& op_type, const Value& value, const Operation& op) {
  const Ints axes = axes_to_reduce(op);
  return axes.empty() ? Value() : op.f.reduce(op_type, value, axes, int_attribute(op.node, "keepdims", 1) != 0);
}

Values with_plain_axes(const Operation& op) { return {reduced_by(op.node.op_type(), op[0], op)}; }

Values one_axis_at_a_time(const Operation& op) {
  const Ints axes = axes_to_reduce(op);
  if (axes.size() < 2 || !op.is_floating()) return {};
  Value result = op[0];
  for (size_t at = axes.size(); at > 0; --at) {
    result = op.f.reduce(op.node.op_type(), result, {axes[at - 1]}, int_attribute(op.node, "keepdims", 1) != 0);
  }
  return {result};
}

Values keeping_its_axes(const Operation& op) {
  const Ints axes = axes_to_reduce(op);
  const std::optional<Sizes> sizes = op.result().shape;
  if (axes.empty() || !sizes || int_attribute(op.node, "keepdims", 1) != 0) return {};
  return {op.f.reshape_to_sizes(op.f.reduce(op.node.op_type(), op[0], axes), *sizes)};
}

/// This serves a runtime that gets one rank wrong. The new axis is reduced too, or an optimizer would take it away
/// again.
Values with_one_more_axis(const Operation& op) {
  Ints axes = axes_to_reduce(op);
  const int64_t last = op.input(0).rank();
  if (axes.empty() || last < 0) return {};
  axes.push_back(last);
  const bool keeps_axes = int_attribute(op.node, "keepdims", 1) != 0;
  const Value result = op.f.reduce(op.node.op_type(), op.f.unsqueeze(op[0], {last}), axes, keeps_axes);
  return {keeps_axes ? op.f.squeeze(result, last) : result};
}

/// How many elements go into each of the results. It gives nothing unless a float32 or a double can divide by it.
std::optional<double> reduced_count(const Operation& op) {
  Size count = 1;
  for (const int64_t axis : axes_to_reduce(op)) count = count * op.input(0).dim(axis);
  const bool is_wide = op.tolerates_rounding() && bits_of(op.input(0).type) > 16;
  return is_wide && count.if_known() > 0 ? std::optional(static_cast<double>(count.number())) : std::nullopt;
}

Values mean_as_sum(const Operation& op) {
  const std::optional<double> count = reduced_count(op);
  return count ? Values{reduced_by("ReduceSum", op[0], op) * op.number(1 / *count)} : Values();
}

Values sum_as_mean(const Operation& op) {
  const std::optional<double> count = reduced_count(op);
  return count ? Values{reduced_by("ReduceMean", op[0], op) * op.number(*count)} : Values();
}

Values sum_as_matmul(const Operation& op) {
  const Ints axes = axes_to_reduce(op);
  const std::optional<double> count = reduced_count(op);
  const std::optional<Sizes> sizes = op.result().shape;
  if (axes.empty() || !count || !sizes) return {};
  Ints order = first_numbers(op.input(0).rank());
  std::ranges::stable_partition(order, [&](int64_t axis) { return !std::ranges::binary_search(axes, axis); });
  const auto width = static_cast<int64_t>(*count);
  NodeFactory& f = op.f;
  const Value moved = std::ranges::is_sorted(order) ? op[0] : f.transpose(op[0], order);
  const Value rows = f.reshape_to_sizes(moved, {product_of(*sizes), width});
  const Value ones = f.constant(scalar(op.input(0).type, 1).broadcast({width, 1}), "ones");
  return rows ? Values{f.reshape_to_sizes(f.op("MatMul", {rows, ones}), *sizes)} : Values();
}

Values as_a_sum(const Operation& op) {
  if (bits_of(op.input(0).type) <= 16 || !op.is_floating()) return {};
  const Value sum = reduced_by("ReduceSum", is_op(op.node, "ReduceL1") ? op.f.op("Abs", {op[0]}) : op[0] * op[0], op);
  return {sum && is_op(op.node, "ReduceL2") ? op.f.op("Sqrt", {sum}) : sum};
}

/// Taking out the largest element keeps the powers from overflowing. That one must be finite, or it would make NaN.
Values log_sum_exp(const Operation& op) {
  const Ints axes = axes_to_reduce(op);
  if (axes.empty() || op.input(0).type != Type::float32) return {};
  NodeFactory& f = op.f;
  constexpr float kLargest = std::numeric_limits<float>::max();
  const Value shift = f.clip(f.reduce("ReduceMax", op[0], axes), Type::float32, -kLargest, kLargest);
  Value result = f.op("Log", {f.reduce("ReduceSum", f.op("Exp", {op[0] - shift}), axes)}) + shift;
  for (size_t at = axes.size(); at > 0 && int_attribute(op.node, "keepdims", 1) == 0; --at) {
    result = f.squeeze(result, axes[at - 1]);
  }
  return {result};
}

Values min_as_max(const Operation& op) {
  const Value largest = op.is_floating() ? reduced_by("ReduceMax", op.f.op("Neg", {op[0]}), op) : Value();
  return largest ? Values{op.f.op("Neg", {largest})} : Values();
}

Values running_sum_of_reversed(const Operation& op) {
  const Size given = op.input(1).only_element();
  if (int_attribute(op.node, "reverse", 0) == 0 || !is_known(given)) return {};
  const int64_t axis = checked_axis(given.number(), op.input(0).rank());
  const Attributes exclusive{int_attr("exclusive", int_attribute(op.node, "exclusive", 0))};
  return {op.f.reverse(op.f.op("CumSum", {op.f.reverse(op[0], axis), op[1]}, exclusive), axis)};
}

Values global_pool_as_reduction(const Operation& op) {
  return {op.f.reduce(is_op(op.node, "GlobalMaxPool") ? "ReduceMax" : "ReduceMean", op[0], axes_from(2, op.input(0)))};
}

/// Before opset 13 a Softmax worked on all the axes from its own on, as one.
Ints softmax_axes(const Operation& op) {
  return op.f.opset() >= 13 ? Ints{op.axis(-1)} : axes_from(op.axis(1), op.input(0));
}

Values softmax_on_last_axis(const Operation& op) {
  const Ints axes = softmax_axes(op);
  Ints order = first_numbers(op.input(0).rank());
  const Attributes last{int_attr("axis", order.back())};
  if (axes.size() > 1) {
    const Value rows = op.f.op("Flatten", {op[0]}, {int_attr("axis", axes[0])});
    const Value result = op.f.op(op.node.op_type(), {rows}, {int_attr("axis", 1)});
    const std::optional<Shape> shape = op.input(0).fixed_shape();
    return {shape ? op.f.reshape(result, *shape) : op.f.op("Reshape", {result, op.f.op("Shape", {op[0]})})};
  }
  if (axes[0] == order.back()) return {op.f.op(op.node.op_type(), {op[0]}, last)};
  std::swap(order[axes[0]], order.back());
  return {op.f.transpose(op.f.op(op.node.op_type(), {op.f.transpose(op[0], order)}, last), order)};
}

Values softmax_by_definition(const Operation& op) {
  NodeFactory& f = op.f;
  const Value shifted = op[0] - f.reduce("ReduceMax", op[0], softmax_axes(op));
  const Value powers = f.op("Exp", {shifted});
  const Value sum = f.reduce("ReduceSum", powers, softmax_axes(op));
  return {is_op(op.node, "Softmax") ? powers / sum : shifted - f.op("Log", {sum})};
}

/// Brings the value to a variance of 1 along the axes and, if it `centers`, to a mean of 0. Squares would overflow in
/// 16 bits, so those types are widened.
Value standardized(const Value& value, const Ints& axes, bool centers, const Operation& op) {
  NodeFactory& f = op.f;
  const Type type = op.input(0).type;
  const Type wide = bits_of(type) == 16 ? Type::float32 : type;
  Value x = wide == type ? value : f.cast(value, wide);
  if (centers) x = x - f.reduce("ReduceMean", x, axes);
  const Value variance = f.reduce("ReduceMean", x * x, axes);
  x = x / f.op("Sqrt", {variance + f.number(wide, float_attribute(op.node, "epsilon", 1e-5F))});
  return wide == type ? x : f.cast(x, type);
}

/// A list with one entry for each channel, in a shape that broadcasts against the data.
Value for_each_channel(const Value& list, const Operation& op) {
  Shape shape(axes_from(1, op.input(0)).size(), 1);
  shape[0] = -1;
  return op.f.op("Reshape", {list, op.f.ints(shape)});
}

bool has_one_type(const Operation& op) {
  const auto fits = [&](const std::string& name) {
    return name.empty() || op.f.scope().fact(name).type == op.input(0).type;
  };
  return std::ranges::all_of(op.node.input(), fits);
}

Values layer_normalization(const Operation& op) {
  if (!has_one_type(op)) return {};
  const bool centers = is_op(op.node, "LayerNormalization");
  return {(standardized(op[0], axes_from(op.axis(-1), op.input(0)), centers, op) * op[1]) + op[2]};
}

Values instance_normalization(const Operation& op) {
  const Value scaled = standardized(op[0], axes_from(2, op.input(0)), true, op) * for_each_channel(op[1], op);
  return {scaled + for_each_channel(op[2], op)};
}

Values group_normalization(const Operation& op) {
  if (op.f.opset() < 21) return {};  // It had a scale for each group, by mistake.
  NodeFactory& f = op.f;
  const Value groups = f.op("Reshape", {op[0], f.ints({0, int_attribute(op.node, "num_groups", 1), -1})});
  const Value even = standardized(groups, {2}, true, op);
  const std::optional<Shape> shape = op.input(0).fixed_shape();
  const Value whole = shape ? f.reshape(even, *shape) : f.op("Reshape", {even, f.op("Shape", {op[0]})});
  const Value scaled = whole * for_each_channel(op[1], op);
  return {scaled + for_each_channel(op[2], op)};
}

Values batch_normalization(const Operation& op) {
  const bool is_training = op.node.output_size() > 1 || int_attribute(op.node, "training_mode", 0) != 0;
  if (is_training || int_attribute(op.node, "spatial", 1) != 1 || !has_one_type(op)) return {};
  const Value factor = op[1] / op.f.op("Sqrt", {op[4] + op.number("epsilon", 1e-5F)});
  const bool centers_first = bits_of(op.input(0).type) == 16;  // Otherwise a large mean would cancel most digits.
  const Value scaled = (centers_first ? op[0] - for_each_channel(op[3], op) : op[0]) * for_each_channel(factor, op);
  return {scaled + for_each_channel(centers_first ? op[2] : op[2] - (op[3] * factor), op)};
}

}  // namespace

Decompositions normalization_decompositions() {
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
          {{"ReduceLogSumExp"}, log_sum_exp},
          {{"ReduceMin"}, min_as_max},
          {{"CumSum"}, running_sum_of_reversed},
          {{"GlobalAveragePool", "GlobalMaxPool"}, global_pool_as_reduction},
          {{"Hardmax", "LogSoftmax", "Softmax"}, softmax_on_last_axis},
          {{"LogSoftmax", "Softmax"}, softmax_by_definition},
          {{"LayerNormalization", "RMSNormalization"}, layer_normalization},
          {{"InstanceNormalization"}, instance_normalization},
          {{"GroupNormalization"}, group_normalization},
          {{"BatchNormalization"}, batch_normalization}};
}

}  // namespace onnx_rewrite
