#pragma once

#include <functional>

#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

/// What a Slice does to one axis, as the node spells it.
struct AxisSlice {
  Size axis;
  Size start;
  Size end;
  Size step;

  /// The elements that it takes.
  struct Range {
    int64_t first = 0;
    int64_t count = 0;
    int64_t step = 1;
  };

  /// Works out the elements for an axis of this size. It gives nothing unless that and the bounds are known, and
  /// runtimes agree on them.
  std::optional<Range> range(const Size& size) const;
  /// Whether it leaves an axis of this size as it is.
  bool takes_all(const Size& size) const;
  /// Whether it reverses an axis of any size.
  bool reverses_all() const;
  bool runs_backward() const { return step.if_known().value_or(1) < 0; }
  /// Backward to the largest integer is nothing by the specification, and everything in ONNX Runtime.
  bool runtimes_disagree() const;
};

/// Gives one entry for each axis that the node lists. It gives none unless it is a Slice and that number is known.
/// `input` gives the elements of an input, by its index, as far as they are known.
std::vector<AxisSlice> read_slice(const NodeProto& node, const std::function<std::optional<Sizes>(int)>& input);
std::vector<AxisSlice> read_slice(const NodeProto& node, Scope& scope);

/// Places that follow each other along one axis.
struct AxisRange {
  int64_t axis = 0;
  int64_t first = 0;
  int64_t count = 0;
};

/// It gives nothing unless the node is a Slice that takes such places of one axis, and all of the other axes.
std::optional<AxisRange> only_sliced_axis(const NodeProto& node, Scope& scope);

}  // namespace onnx_rewrite
