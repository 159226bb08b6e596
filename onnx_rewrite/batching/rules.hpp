#pragma once

#include <optional>

#include "onnx_rewrite/batching/batch.hpp"

namespace onnx_rewrite {

/// A node with its operands for all rows. At least one of them is not shared.
struct BatchedNode : NodeView {
  const Batch& batch;
  RowsList operands;

  NodeFactory& f() const { return batch.f; }
  /// Whether all operands from this one on are shared.
  bool shares_from(size_t first) const;
  /// The largest operand that is not shared. The others take its layout, since they are cheaper to move.
  int leader() const;
  /// The operands as they are.
  Values values() const;
  /// The shape of an output in one row. Fails if its rank is unknown.
  Sizes result_shape(int output = 0) const { return required(result(output).shape); }
  /// The only output.
  RowsList gives(const Value& value, RowLayout layout) const { return {{value, layout, result_shape()}}; }
  /// Adds a copy of the node that reads these values, and has these attributes in the place of its own. `layouts` has
  /// one entry for each output, or one for all.
  RowsList run(const Values& inputs, const std::vector<RowLayout>& layouts, const Attributes& attributes = {}) const;
};

/// A rule gives nothing, or fails, if it does not apply.
using BatchingResult = std::optional<RowsList>;

/// For the operators that only give their operand another shape.
BatchingResult reshape_rows(const BatchedNode& op);

/// For a convolution whose image is to hold the rows.
BatchingResult run_on_a_wider_image(const BatchedNode& op);

/// For the operators that can take one more axis, with other attributes or operands.
BatchingResult run_on_one_more_axis(const BatchedNode& op);

}  // namespace onnx_rewrite
