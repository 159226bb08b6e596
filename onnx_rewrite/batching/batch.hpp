// Computes for many rows at once what a graph computes for one, as JAX's `vmap` does. A row may be an entry of a batch,
// or a step of a sequence. Rows never mix, and no rule adds a loop.

#pragma once

#include <cstdint>
#include <vector>

#include "onnx_rewrite/analysis/node_view.hpp"
#include "onnx_rewrite/declined.hpp"
#include "onnx_rewrite/factory/node_factory.hpp"

namespace onnx_rewrite {

/// Where a tensor keeps the rows.
struct RowLayout {
  enum class Kind : uint8_t {
    shared,    // All rows have the same value, and the tensor holds it once.
    own_axis,  // The tensor has one more axis than a row, at `axis`.
    folded     // The rows follow each other along `axis`. A batch in the place of a size of 1 is the usual case.
  };

  Kind kind = Kind::shared;
  int64_t axis = 0;

  static RowLayout own_axis(int64_t axis) { return {Kind::own_axis, axis}; }
  static RowLayout folded(int64_t axis) { return {Kind::folded, axis}; }
  bool is_shared() const { return kind == Kind::shared; }
  bool is_folded() const { return kind == Kind::folded; }
  bool operator==(const RowLayout&) const = default;
};

/// What a value is in all rows.
struct Rows {
  Value value;
  RowLayout layout;
  Sizes shape;  // This is the shape in one row. It may be left empty if the value is shared.

  int64_t rank() const { return std::ssize(shape); }
  bool is_shared() const { return layout.is_shared(); }
  /// The axes of size 1 that can take the rows without moving an element. The one that has them comes first.
  Ints nearby_unit_axes() const;
};

using RowsList = std::vector<Rows>;

/// Adds the nodes that compute for all rows.
struct Batch {
  NodeFactory& f;
  Value count;  // The number of rows, as a list of one.
  /// Whether the rows go into an axis of size 1 wherever they can. The nodes then stay as they were written.
  bool prefers_unit_axes = false;
  /// Whether the rows become one more direction of a convolution's image, and not its batch. A runtime then computes
  /// one large product, and not a small one for each row.
  bool widens_images = false;

  /// Gives the rows in a layout that is not shared. A shared value is repeated.
  Value laid_out(const Rows& rows, RowLayout layout) const;
  /// Gives the rows along a new first axis.
  Value stacked(const Rows& rows) const { return laid_out(rows, RowLayout::own_axis(0)); }

  /// Computes a node for all rows. `op` is the node with the facts of one row, and must have no subgraph. It declines
  /// if there is no rule that keeps the rows apart.
  OrDeclined<RowsList> apply(const NodeView& op, RowsList operands) const;
};

}  // namespace onnx_rewrite
