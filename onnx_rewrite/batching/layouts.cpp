// Moving the rows from one layout to another.

#include <algorithm>

#include "onnx_rewrite/batching/batch.hpp"

namespace onnx_rewrite {
namespace {

/// Reshapes `count` axes from `first` on to the given sizes, and leaves the other axes as they are.
Value regrouped(const Value& value, int64_t rank, int64_t first, int64_t count, const Values& sizes, NodeFactory& f) {
  Values shape;
  for (int64_t axis = 0; axis < first; ++axis) shape.push_back(f.ints({0}));
  shape.insert(shape.end(), sizes.begin(), sizes.end());
  for (int64_t axis = first + count; axis < rank; ++axis) shape.push_back(f.size(value, axis));
  return f.op("Reshape", {value, f.concat(shape, 0)});
}

Value repeated(const Value& value, int64_t rank, int64_t axis, const Batch& batch) {
  Values shape(rank, batch.f.ints({1}));
  shape[axis] = batch.count;
  return batch.f.op("Expand", {value, batch.f.concat(shape, 0)});
}

Value unfolded(const Rows& rows, const Batch& batch) {
  NodeFactory& f = batch.f;
  const int64_t axis = rows.layout.axis;
  const Size& size = rows.shape[axis];
  if (size == 1) return f.unsqueeze(rows.value, {axis + 1});
  const Values sizes = size.if_known() > 0 ? Values{f.ints({-1, size.number()})} : Values{batch.count, f.ints({-1})};
  return regrouped(rows.value, rows.rank(), axis, 1, sizes, f);
}

Value on_own_axis(const Rows& rows, int64_t axis, const Batch& batch) {
  if (rows.is_shared()) return repeated(batch.f.unsqueeze(rows.value, {axis}), rows.rank() + 1, axis, batch);
  const Value value = rows.layout.is_folded() ? unfolded(rows, batch) : rows.value;
  return batch.f.move_axis(value, rows.rank() + 1, rows.layout.axis, axis);
}

}  // namespace

Ints Rows::nearby_unit_axes() const {
  Ints axes;
  for (int64_t axis = layout.axis; axis < rank() && shape[axis] == 1; ++axis) axes.push_back(axis);
  for (int64_t axis = layout.axis - 1; axis >= 0 && shape[axis] == 1; --axis) axes.push_back(axis);
  return axes;
}

Value Batch::laid_out(const Rows& rows, RowLayout layout) const {
  if (rows.layout == layout) return rows.value;
  if (!layout.is_folded()) return on_own_axis(rows, layout.axis, *this);
  if (rows.shape[layout.axis] != 1) {
    return regrouped(on_own_axis(rows, layout.axis, *this), rows.rank() + 1, layout.axis, 2, {f.ints({-1})}, f);
  }
  if (rows.is_shared()) return repeated(rows.value, rows.rank(), layout.axis, *this);
  if (rows.layout.is_folded() && rows.shape[rows.layout.axis] == 1) {
    Ints order = first_numbers(rows.rank());
    std::swap(order[rows.layout.axis], order[layout.axis]);
    return f.transpose(rows.value, order);
  }
  return f.squeeze(on_own_axis(rows, layout.axis, *this), layout.axis + 1);
}

}  // namespace onnx_rewrite
