// A convolution or a pool, as the rules for both directions read it.
#pragma once

#include "onnx_rewrite/operators/window.hpp"
#include "src/stream/steps.hpp"

namespace scanify::stream {

/// The node's kernel along one axis of its data.
struct Kernel : Window {
  Kernel(const StreamedNode& op, int64_t axis);

  int64_t span;  // The extent, which is known and within the limit.
};

/// The node with explicit pads, from which those along time are taken out.
struct Unpadded {
  Unpadded(StreamedNode& op, const Sequence& sequence);
  void pad_time(int64_t front, int64_t end);

  NodeProto node;
  int64_t spatial_axes;
  int64_t place;  // Time is this one of the spatial axes.
  Ints pads;
  int64_t before = 0;
  int64_t after = 0;
};

/// It is null unless the node's kernel slides along time.
const Sequence* sequence_under_kernel(const StreamedNode& op);

}  // namespace scanify::stream
