#pragma once

#include "onnx_rewrite/analysis/node_view.hpp"

namespace onnx_rewrite {

/// The kernel of a convolution or a pool, along one axis of its data.
struct Window {
  Size taps;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;  // The attribute `pads` gives these two, so they are 0 with `auto_pad`.
  int64_t pad_after = 0;
  int64_t output_padding = 0;

  /// How many places of the data one window covers, with the gaps between its taps.
  Size extent() const { return ((taps - 1) * dilation) + 1; }
  /// Whether each place of the result comes from the same place of the data alone.
  bool is_pointwise() const { return taps == 1 && stride == 1 && pad_before == 0 && pad_after == 0; }
};

/// Whether the node is a convolution or a pool that slides over its data.
bool has_window(const NodeProto& node);
/// Whether `auto_pad` is SAME_UPPER or SAME_LOWER.
bool pads_to_same(const NodeProto& node);

/// `axis` is an axis of the data, from 2 up. `weight_size` is the size of the weights there, if the node has any.
Window read_window(const NodeProto& node, int64_t axis, const Size& weight_size = kUnknown);
Window read_window(const NodeProto& node, int64_t axis, Scope& scope);

/// The pads before each of the window's axes, and then after each. It is empty unless they are all given as numbers.
Ints explicit_pads(const NodeView& op);

/// How many samples an STFT takes for each frame.
Size frame_length_of(const NodeProto& stft, Scope& scope);

/// Shares out the padding of one axis as the node's `auto_pad` says. Returns the amounts before and after the data.
std::pair<int64_t, int64_t> split_same_padding(const NodeProto& node, int64_t total);

}  // namespace onnx_rewrite
