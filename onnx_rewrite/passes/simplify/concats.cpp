// Models that keep their states in one tensor cut it up and put it together again many times.

#include <algorithm>

#include "onnx_rewrite/analysis/elements.hpp"
#include "onnx_rewrite/analysis/node_view.hpp"
#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/operators/slice.hpp"
#include "onnx_rewrite/passes/simplify/rules.hpp"

namespace onnx_rewrite {
namespace {

using Box = std::vector<AxisRange>;

/// The ranges of the first axes that the slices fill, in order. It is empty if they fill no box.
Box box_of(const Ints& slices, const Ints& sizes) {
  Box box(sizes.size());
  for (int64_t axis = std::ssize(sizes) - 1, first = slices.front(), last = slices.back(); axis >= 0; --axis) {
    box[axis] = {axis, first % sizes[axis], (last % sizes[axis]) - (first % sizes[axis]) + 1};
    first /= sizes[axis];
    last /= sizes[axis];
  }
  Ints expected{0};
  for (const AxisRange& range : box) {
    if (range.count < 1 || std::ssize(expected) * range.count > std::ssize(slices)) return {};
    for (const int64_t outer : std::exchange(expected, {})) {
      for (int64_t at = 0; at < range.count; ++at) expected.push_back((outer * sizes[range.axis]) + range.first + at);
    }
  }
  return expected == slices ? box : Box();
}

Value with_box_replaced(const Value& data, const Value& updates, std::span<const AxisRange> box, NodeFactory& f) {
  if (box.empty()) return updates;
  const auto [axis, first, count] = box.front();
  const int64_t size = f.fact(data).dim(axis).number();
  const Value slab = count == size ? data : f.slice(data, axis, first, first + count);
  Values parts{with_box_replaced(slab, updates, box.subspan(1), f)};
  if (first > 0) parts.insert(parts.begin(), f.slice(data, axis, 0, first));
  if (first + count < size) parts.push_back(f.slice(data, axis, first + count, size));
  return f.concat(parts, axis);
}

/// What a Slice takes, or a Gather of one index.
std::optional<AxisRange> range_read_by(const NodeView& op) {
  if (!is_op(op.node, "Gather")) return only_sliced_axis(op.node, op.scope);
  const int64_t axis = int_attribute(op.node, "axis", 0);
  const int64_t size = op.input(0).dim(axis).if_known().value_or(0);
  const int64_t index = op.input(1).only_element().if_known().value_or(size);
  if (op.input(1).rank() > 1 || index < -size || index >= size) return std::nullopt;
  return AxisRange{op.axis(0), checked_axis(index, size), 1};
}

/// It is absent if the range cuts into more than one operand.
Value range_of_concat(const NodeView& concat, const AxisRange& range, NodeFactory& f) {
  if (concat.result().rank() < 1 || concat.axis(0) != range.axis) return {};
  Values parts;
  const int64_t end = range.first + range.count;
  for (int64_t at = 0, start = 0; start < end && at < concat.node.input_size(); ++at) {
    const Value operand = f.value(concat.node.input(static_cast<int>(at)));
    const Size size = f.fact(operand).dim(range.axis);
    if (!is_known(size)) return {};
    const int64_t first = std::exchange(start, start + size.number());
    if (start <= range.first) continue;
    if (range.first <= first && start <= end) {
      parts.push_back(operand);
    } else {
      const bool holds_all = first <= range.first && end <= start;
      return holds_all ? f.slice(operand, range.axis, range.first - first, end - first) : Value();
    }
  }
  return parts.empty() ? Value() : f.concat(parts, range.axis);
}

Value range_of_slice(const NodeProto& slice, const AxisRange& range, NodeFactory& f) {
  const std::optional<AxisRange> earlier = only_sliced_axis(slice, f.scope());
  if (!earlier || earlier->axis != range.axis) return {};
  const int64_t first = earlier->first + range.first;
  return f.slice(f.value(slice.input(0)), range.axis, first, first + range.count);
}

}  // namespace

std::optional<Patch> scatter_as_concat(const Site& site) {
  const NodeView op{site.node, site.graph};
  const std::optional<Ints> slices = is_op(op.node, "ScatterND") ? scattered_slices(op.node, op.scope) : std::nullopt;
  if (!slices || input_of(op.node, 2).empty()) return std::nullopt;
  const Sizes data = required(op.input(0).shape);
  const int64_t depth = op.input(1).dim(-1).number();
  const Box box = box_of(*slices, required(numbers_in({data.begin(), data.begin() + depth})));
  Sizes shape;
  for (const AxisRange& range : box) shape.emplace_back(range.count);
  for (int64_t axis = depth - std::ssize(data); axis < 0; ++axis) shape.push_back(op.input(2).dim(axis));
  if (box.empty() || !has_same_count(op.input(2), {.shape = shape})) return std::nullopt;
  NodeFactory f(site.graph, label_of(op.node));
  const Value given = f.value(op.node.input(2));
  const Value updates = op.input(2).shape == shape ? given : f.reshape_to_sizes(given, shape);
  if (!updates) return std::nullopt;
  return replacing(site, {with_box_replaced(f.value(op.node.input(0)), updates, box, f)}, f);
}

std::optional<Patch> read_part_at_its_source(const Site& site) {
  const NodeView op{site.node, site.graph};
  const NodeProto* before = is_any_op(op.node, {"Gather", "Slice"}) ? op.scope.producer(input_of(op.node, 0)) : nullptr;
  if (before == nullptr || !(is_op(*before, "Concat") || (is_op(*before, "Slice") && is_op(op.node, "Slice")))) {
    return std::nullopt;
  }
  const std::optional<AxisRange> range = range_read_by(op);
  if (!range || range->count < 1 || op.input(0).runtimes_disagree) return std::nullopt;
  NodeFactory f(site.graph, label_of(op.node));
  const Value part =
      is_op(*before, "Concat") ? range_of_concat({*before, op.scope}, *range, f) : range_of_slice(*before, *range, f);
  if (!part) return std::nullopt;
  if (!is_op(op.node, "Gather")) return replacing(site, {part}, f);
  if (f.is_new(part)) return std::nullopt;  // A Slice and a Squeeze are no better than the Gather.
  return replacing(site, {op.input(1).rank() == 0 ? f.squeeze(part, range->axis) : part}, f);
}

std::optional<Patch> shuffle_as_concat(const Site& site) {
  Graph& graph = site.graph;
  const NodeProto* concat =
      is_op(site.node, "Transpose") ? producer_read_once(input_of(site.node, 0), "Concat", graph) : nullptr;
  const int64_t rank = concat != nullptr ? graph.fact(concat->output(0)).rank() : 0;
  if (concat == nullptr || rank < 1) return std::nullopt;
  const Ints order = permutation_of(site.node, rank);
  if (!std::ranges::is_permutation(order, first_numbers(rank))) return std::nullopt;
  for (const std::string& operand : concat->input()) {
    NodeProto on_the_operand = site.node;
    on_the_operand.set_input(0, operand);
    if (!changes_only_the_shape(on_the_operand, graph)) return std::nullopt;
  }
  return replaced_by(site, [&](NodeFactory& f) {
    Values parts;
    for (const std::string& operand : concat->input()) parts.push_back(f.transpose(f.folded(operand), order));
    return f.concat(parts, std::ranges::find(order, NodeView{*concat, graph}.axis(0)) - order.begin());
  });
}

}  // namespace onnx_rewrite
