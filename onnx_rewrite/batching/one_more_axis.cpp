// The rules that give a node one more axis for the rows. An operator that has none here still works if
// onnx_rewrite/analysis/axes.cpp knows an axis that it keeps apart.

#include <algorithm>
#include <map>

#include "onnx_rewrite/batching/rules.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/operators/einsum.hpp"
#include "onnx_rewrite/operators/pad.hpp"
#include "onnx_rewrite/operators/reduce.hpp"
#include "onnx_rewrite/operators/slice.hpp"

namespace onnx_rewrite {
namespace {

const RowLayout kInFront = RowLayout::own_axis(0);

/// The rows' own axis, for a node that takes it at any place. That is where the operand has the rows, so nothing moves.
RowLayout in_place(const Rows& rows) { return RowLayout::own_axis(rows.is_shared() ? 0 : rows.layout.axis); }

/// The numbers that these axes of one row have beside the rows' own axis.
Ints beside(RowLayout layout, Ints axes, int64_t rank) {
  for (int64_t& axis : axes) {
    axis = checked_axis(axis, rank);
    if (axis >= layout.axis) ++axis;
  }
  return axes;
}

AttributeProto axis_beside(RowLayout layout, int64_t axis, int64_t rank) {
  return int_attr("axis", beside(layout, {axis}, rank)[0]);
}

/// The operands, with the rows of the first one in this layout.
Values with_first_in(RowLayout layout, const BatchedNode& op) {
  if (!op.shares_from(1)) fail("only its first operand may differ between the rows");
  Values inputs = op.values();
  inputs[0] = op.batch.laid_out(op.operands[0], layout);
  return inputs;
}

/// Lines an operand up with a result of this rank, which has the rows at `place`. A shared one is broadcast to them.
Value lined_up(const Rows& rows, int64_t rank, int64_t place, const Batch& batch) {
  NodeFactory& f = batch.f;
  const int64_t own_place = place - (rank - rows.rank());
  if (rows.is_shared()) {
    return place > 0 && own_place > 0 ? f.unsqueeze(f.folded(f.name_of(rows.value)), {own_place}) : rows.value;
  }
  if (own_place >= 0) return batch.laid_out(rows, RowLayout::own_axis(own_place));
  return f.unsqueeze(batch.stacked(rows), beside(kInFront, first_numbers(-own_place), rank));
}

BatchingResult batch_broadcasting(const BatchedNode& op) {
  if (is_any_op(op.node, {"CastLike", "Clip", "Expand", "PRelu"}) && !op.shares_from(1)) return std::nullopt;
  const Rows& leader = op.operands[op.leader()];
  const int64_t rank = op.result().rank();
  const bool may_stay = leader.rank() == rank && !is_any_op(op.node, {"CastLike", "Expand"});
  const RowLayout layout = may_stay ? in_place(leader) : kInFront;
  Values inputs;
  for (const Rows& rows : op.operands) {
    const bool is_one_number = rows.is_shared() && product_of(rows.shape) == 1;
    inputs.push_back(is_one_number ? rows.value : lined_up(rows, rank, layout.axis, op.batch));
  }
  return op.run(inputs, {layout});
}

/// Multiplies as MatMul does. At least one factor is not shared.
Value product_of_rows(Rows a, Rows b, const Batch& batch) {
  const auto as_matrix = [&](Rows& vector, int64_t axis) {
    const Value value = vector.is_shared() ? vector.value : batch.stacked(vector);
    vector.value = batch.f.unsqueeze(value, {axis + (vector.is_shared() ? 0 : 1)});
    vector.layout = vector.is_shared() ? vector.layout : kInFront;
    vector.shape.insert(vector.shape.begin() + axis, 1);
  };
  if (b.is_shared() && b.rank() <= 2) return batch.f.op("MatMul", {batch.stacked(a), b.value});
  const bool is_a_vector = a.rank() == 1;
  const bool is_b_vector = b.rank() == 1;
  if (is_a_vector) as_matrix(a, 0);
  if (is_b_vector) as_matrix(b, 1);
  const int64_t rank = std::max(a.rank(), b.rank());
  Value product = batch.f.op("MatMul", {lined_up(a, rank, 0, batch), lined_up(b, rank, 0, batch)});
  if (is_b_vector) product = batch.f.squeeze(product, rank);
  return is_a_vector ? batch.f.squeeze(product, rank - 1) : product;
}

BatchingResult batch_matmul(const BatchedNode& op) {
  return op.gives(product_of_rows(op.operands.at(0), op.operands.at(1), op.batch), kInFront);
}

BatchingResult batch_gemm(const BatchedNode& op) {
  NodeFactory& f = op.f();
  const auto factor = [&](int operand, const char* attribute) -> Rows {
    const Rows& rows = op.operands.at(operand);
    if (int_attribute(op.node, attribute, 0) == 0) return rows;
    const Sizes shape{rows.shape.at(1), rows.shape.at(0)};
    if (rows.is_shared()) return {f.transpose(f.folded(f.name_of(rows.value)), {1, 0}), {}, shape};
    return {f.transpose(op.batch.stacked(rows), {0, 2, 1}), kInFront, shape};
  };
  const auto scaled = [&](const Value& value, const char* attribute) {
    const float number = float_attribute(op.node, attribute, 1);
    return number == 1 ? value : f.op("Mul", {value, f.number(op.result().type, number)});
  };
  const Rows a = factor(0, "transA");
  const Rows b = factor(1, "transB");
  const bool is_shared = a.is_shared() && b.is_shared();
  Value sum = scaled(is_shared ? f.op("MatMul", {a.value, b.value}) : product_of_rows(a, b, op.batch), "alpha");
  if (!input_of(op.node, 2).empty()) {
    // With a beta of 0 runtimes do not read the addend, and a product would pass its NaN on.
    if (float_attribute(op.node, "beta", 1) == 0) return std::nullopt;
    sum = f.op("Add", {sum, scaled(lined_up(op.operands[2], 2, 0, op.batch), "beta")});
  }
  return op.gives(sum, kInFront);
}

template <int64_t kDefaultAxis>
BatchingResult batch_along_axis(const BatchedNode& op) {
  return op.run(with_first_in(kInFront, op), {kInFront}, {int_attr("axis", op.axis(kDefaultAxis) + 1)});
}

BatchingResult batch_split(const BatchedNode& op) {
  const RowLayout layout = in_place(op.operands[0]);
  return op.run(with_first_in(layout, op), {layout}, {axis_beside(layout, op.axis(0), op.rank())});
}

BatchingResult batch_softmax(const BatchedNode& op) {
  return op.f().opset() < 13 ? batch_along_axis<1>(op) : batch_along_axis<-1>(op);
}

/// For the operators whose operands all have one rank, and do not broadcast.
BatchingResult batch_all_operands(const BatchedNode& op) {
  const RowLayout layout = in_place(op.operands[op.leader()]);
  Values inputs;
  for (const Rows& rows : op.operands) inputs.push_back(op.batch.laid_out(rows, layout));
  return op.run(inputs, {layout}, {axis_beside(layout, op.axis(0), op.rank())});
}

BatchingResult batch_gather(const BatchedNode& op) {
  NodeFactory& f = op.f();
  const Rows& data = op.operands.at(0);
  const Rows& indices = op.operands.at(1);
  const int64_t axis = op.axis(0);
  if (indices.is_shared()) return batch_along_axis<0>(op);
  if (data.is_shared()) return op.run({data.value, op.batch.stacked(indices)}, {RowLayout::own_axis(axis)});
  if (f.opset() < 12) return std::nullopt;
  // Each row picks from its own data. The axes of the indices come out in front, and go back to their place.
  Value picked = f.op("GatherND",
                      {f.move_axis(op.batch.stacked(data), data.rank() + 1, axis + 1, 1),
                       f.unsqueeze(f.cast(op.batch.stacked(indices), Type::int64), {indices.rank() + 1})},
                      {int_attr("batch_dims", 1)});
  for (int64_t moved = 0; moved < indices.rank(); ++moved) {
    picked = f.move_axis(picked, op.result().rank() + 1, 1, axis + indices.rank());
  }
  return op.gives(picked, kInFront);
}

/// The indices of GatherND and ScatterND count from the first axis, so the rows go last.
BatchingResult batch_indexed(const BatchedNode& op) {
  if (!op.operands.at(1).is_shared()) return std::nullopt;
  Values inputs = op.values();
  for (size_t at = 0; at < inputs.size(); at += 2) {
    inputs[at] = op.batch.laid_out(op.operands[at], RowLayout::own_axis(op.operands[at].rank()));
  }
  return op.run(inputs, {RowLayout::own_axis(op.result().rank())});
}

/// With indices of its own, each row picks from its own data.
BatchingResult batch_gather_nd(const BatchedNode& op) {
  if (op.operands.at(1).is_shared() || op.f().opset() < 12) return batch_indexed(op);
  const int64_t batch_axes = int_attribute(op.node, "batch_dims", 0);
  const Value indices = op.batch.stacked(op.operands[1]);
  if (op.operands[0].is_shared() && batch_axes == 0) return op.run({op.operands[0].value, indices}, {kInFront});
  return op.run({op.batch.stacked(op.operands[0]), indices}, {kInFront}, {int_attr("batch_dims", batch_axes + 1)});
}

BatchingResult batch_reduction(const BatchedNode& op) {
  RowLayout layout = in_place(op.operands[0]);
  const Ints axes = beside(layout, required(reduced_axes(op.node, op.scope)), op.rank());
  if (axes.empty()) return std::nullopt;
  const bool keeps_axes = int_attribute(op.node, "keepdims", 1) != 0;
  const Value result = op.f().reduce(op.node.op_type(), with_first_in(layout, op)[0], axes, keeps_axes);
  if (!keeps_axes) layout.axis -= std::ranges::count_if(axes, [&](int64_t axis) { return axis < layout.axis; });
  return op.gives(result, layout);
}

BatchingResult batch_transpose(const BatchedNode& op) {
  const RowLayout layout = in_place(op.operands[0]);
  Ints order = beside(layout, permutation_of(op.node, op.rank()), op.rank());
  order.insert(order.begin() + layout.axis, layout.axis);
  return op.run(with_first_in(layout, op), {layout}, {ints_attr("perm", order)});
}

BatchingResult batch_slice(const BatchedNode& op) {
  const RowLayout layout = in_place(op.operands[0]);
  Ints axes;
  for (const AxisSlice& slice : read_slice(op.node, op.scope)) axes.push_back(required(slice.axis.if_known()));
  if (axes.empty()) return std::nullopt;
  axes = beside(layout, axes, op.rank());
  Values inputs = with_first_in(layout, op);
  if (op.f().opset() < 10) return op.run(inputs, {layout}, {ints_attr("axes", axes)});
  inputs.resize(std::max<size_t>(inputs.size(), 4));
  inputs[3] = op.f().cast(op.f().ints(axes), op.input(1).type);
  return op.run(inputs, {layout});
}

BatchingResult batch_tile(const BatchedNode& op) {
  const Values inputs = with_first_in(kInFront, op);
  return op.run({inputs[0], op.f().concat({op.f().ints({1}), inputs.at(1)}, 0)}, {kInFront});
}

BatchingResult batch_pad(const BatchedNode& op) {
  const RowLayout layout = in_place(op.operands[0]);
  Ints pads = required(numbers_in(required(pads_of(op.node, op.scope))));
  pads.insert(pads.begin() + op.rank() + layout.axis, 0);
  pads.insert(pads.begin() + layout.axis, 0);
  Values inputs = with_first_in(layout, op);
  if (op.f().opset() < 11) return op.run(inputs, {layout}, {ints_attr("pads", pads)});
  inputs.resize(3);
  inputs[1] = op.f().ints(pads);
  return op.run(inputs, {layout});
}

/// For the operators that work on the last axes.
BatchingResult batch_in_front(const BatchedNode& op) { return op.run(with_first_in(kInFront, op), {kInFront}); }

/// The rows get a letter of their own.
BatchingResult batch_einsum(const BatchedNode& op) {
  Einsum einsum = read_einsum(op);
  const std::string used = fmt::to_string(fmt::join(einsum.inputs, ""));
  const std::string_view letters = "abcdefghijklmnopqrstuvwxyz";
  const size_t unused = letters.find_first_not_of(used);
  const bool has_other_signs = used.find_first_not_of(letters) != std::string::npos;
  if (unused == std::string::npos || has_other_signs || einsum.inputs.size() != op.operands.size()) return std::nullopt;
  Values inputs = op.values();
  for (size_t at = 0; at < inputs.size(); ++at) {
    if (op.operands[at].is_shared()) continue;
    inputs[at] = op.batch.stacked(op.operands[at]);
    einsum.inputs[at].insert(0, 1, letters[unused]);
  }
  const std::string equation = fmt::format("{}->{}{}", fmt::join(einsum.inputs, ","), letters[unused], einsum.output);
  return op.run(inputs, {kInFront}, {string_attr("equation", equation)});
}

BatchingResult batch_running_sum(const BatchedNode& op) {
  const Ints axis = beside(kInFront, required(op.input(1).fixed_content()), op.rank());
  return op.run({with_first_in(kInFront, op)[0], op.f().squeeze(op.f().ints(axis), 0)}, {kInFront});
}

/// Runtimes resize only certain ranks, so the rows go into the first axis, which must stay as it is.
BatchingResult batch_resize(const BatchedNode& op) {
  constexpr int kSizesInput = 3;
  NodeFactory& f = op.f();
  const bool crops = string_attribute(op.node, "coordinate_transformation_mode", "") == "tf_crop_and_resize";
  const bool keeps_ratio = string_attribute(op.node, "keep_aspect_ratio_policy", "stretch") != "stretch";
  const bool keeps_first_axis = op.input(0).dim(0) == 1 && op.result().dim(0) == 1;
  if (crops || keeps_ratio || !keeps_first_axis || !op.shares_from(1) || find_attribute(op.node, "axes") != nullptr) {
    return std::nullopt;
  }
  Values inputs = op.values();
  inputs[0] = op.batch.laid_out(op.operands[0], RowLayout::folded(0));
  if (!input_of(op.node, kSizesInput).empty()) {
    inputs[kSizesInput] = f.concat({op.batch.count, f.slice(inputs[kSizesInput], 0, 1, op.rank())}, 0);
  } else if (to_reals(required(op.constant(f.opset() < 11 ? 1 : 2))).at(0) != 1) {
    return std::nullopt;
  }
  return op.run(inputs, {RowLayout::folded(0)});
}

using BatchingRule = BatchingResult (*)(const BatchedNode&);

std::map<std::string_view, BatchingRule> batching_rules() {
  std::map<std::string_view, BatchingRule> table;
  const auto add = [&](std::initializer_list<std::string_view> op_types, BatchingRule rule) {
    for (const std::string_view op_type : op_types) table.emplace(op_type, rule);
  };
  add({"Cast", "CastLike", "Expand"}, batch_broadcasting);
  add({"MatMul"}, batch_matmul);
  add({"Gemm"}, batch_gemm);
  add({"ArgMax", "ArgMin"}, batch_along_axis<0>);
  add({"Split"}, batch_split);
  add({"LayerNormalization", "LpNormalization", "RMSNormalization", "TopK"}, batch_along_axis<-1>);
  add({"Hardmax", "LogSoftmax", "Softmax"}, batch_softmax);
  add({"Concat", "GatherElements", "ScatterElements"}, batch_all_operands);
  add({"Gather"}, batch_gather);
  add({"GatherND"}, batch_gather_nd);
  add({"ScatterND"}, batch_indexed);
  add({"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd",
       "ReduceSum", "ReduceSumSquare"},
      batch_reduction);
  add({"Transpose"}, batch_transpose);
  add({"Slice"}, batch_slice);
  add({"Tile"}, batch_tile);
  add({"Pad"}, batch_pad);
  add({"Det", "Trilu"}, batch_in_front);
  add({"Einsum"}, batch_einsum);
  add({"CumSum"}, batch_running_sum);
  add({"Resize"}, batch_resize);
  return table;
}

}  // namespace

BatchingResult run_on_one_more_axis(const BatchedNode& op) {
  static const auto table = batching_rules();
  if (traits_of(op.node).elements == Elements::pointwise) return batch_broadcasting(op);
  const auto rule = is_standard_domain(op.node.domain()) ? table.find(op.node.op_type()) : table.end();
  try {
    return rule != table.end() ? rule->second(op) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;  // The rows may still be folded into an axis.
  }
}

}  // namespace onnx_rewrite
