// A Reshape leaves the elements in their order, so the rows can stay where they are if no axis of the result spans
// them.

#include <algorithm>

#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/batching/rules.hpp"

namespace onnx_rewrite {
namespace {

/// Finds the place in the result that has as many elements before it as the rows have in the operand.
std::optional<RowLayout> place_in(const Sizes& result, const Rows& rows) {
  const Size before = product_before(rows.shape, rows.layout.axis);
  for (int64_t axis = 0; axis <= std::ssize(result) && before != kUnknown; ++axis) {
    if (product_before(result, axis) != before) continue;
    const Ints units = Rows{{}, RowLayout::own_axis(axis), result}.nearby_unit_axes();
    if (units.empty()) return RowLayout::own_axis(axis);
    // Among as many axes of size 1 as before, the rows keep their place.
    const Ints earlier = rows.nearby_unit_axes();
    return RowLayout::folded(earlier.size() == units.size() ? axis + earlier[0] - std::ranges::min(earlier) : axis);
  }
  return std::nullopt;
}

/// The shape of the tensor that holds all rows, which are on their own axis or in one of size 1.
Sizes shape_with(const Size& count, Sizes shape, RowLayout layout) {
  if (!layout.is_folded()) shape.insert(shape.begin() + layout.axis, 1);
  shape[layout.axis] = count;
  return shape;
}

/// It gives nothing if more than one size is neither a number nor a size of the operand.
BatchingResult reshape_in_place(const BatchedNode& op, const Rows& rows) {
  NodeFactory& f = op.f();
  const std::optional<RowLayout> layout = place_in(op.result_shape(), rows);
  if (!layout) return std::nullopt;
  const Size count = Size::symbol(f.editor().new_symbol_id());
  const Sizes from = shape_with(count, rows.shape, rows.layout);
  const Sizes to = shape_with(count, op.result_shape(), *layout);
  if (differ_only_in_unit_axes(from, to)) return op.gives(f.with_unit_axes(rows.value, from, to), *layout);

  const auto is_open = [&](const Size& size) { return !is_known(size) && std::ranges::count(from, size) == 0; };
  const auto open = std::ranges::count_if(to, is_open);
  if (open > 1 || std::ranges::count(to, 0) > 0) return std::nullopt;
  Values sizes;
  for (const Size& size : to) {
    if (is_open(size) || (size == count && open == 0)) {
      sizes.push_back(f.ints({-1}));
    } else {
      sizes.push_back(is_known(size) ? f.ints({size.number()})
                                     : f.size(rows.value, std::ranges::find(from, size) - from.begin()));
    }
  }
  return op.gives(f.op("Reshape", {rows.value, f.concat(sizes, 0)}), *layout);
}

}  // namespace

BatchingResult reshape_rows(const BatchedNode& op) {
  if (!op.shares_from(1)) return std::nullopt;
  Rows rows = op.operands[0];
  if (is_op(op.node, "Identity")) return RowsList{rows};
  if (rows.layout.is_folded() && rows.shape[rows.layout.axis] != 1) {
    const RowLayout unfolded = RowLayout::own_axis(rows.layout.axis);
    rows = {op.batch.laid_out(rows, unfolded), unfolded, rows.shape};
  }
  if (BatchingResult results = reshape_in_place(op, rows)) return results;
  rows = {op.batch.stacked(rows), RowLayout::own_axis(0), rows.shape};
  if (BatchingResult results = reshape_in_place(op, rows)) return results;
  if (!is_op(op.node, "Reshape")) return std::nullopt;
  // A 0 in the shape still means the same axis, since both sides have one more in front.
  return op.run({rows.value, op.f().concat({op.batch.count, op.operands[1].value}, 0)}, {rows.layout});
}

}  // namespace onnx_rewrite
