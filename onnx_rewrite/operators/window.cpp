#include "onnx_rewrite/operators/window.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"

namespace onnx_rewrite {

bool has_window(const NodeProto& node) {
  return is_any_op(node, {"AveragePool", "Conv", "ConvInteger", "ConvTranspose", "LpPool", "MaxPool", "QLinearConv"});
}

bool pads_to_same(const NodeProto& node) { return string_attribute(node, "auto_pad", "").starts_with("SAME"); }

Window read_window(const NodeProto& node, int64_t axis, const Size& weight_size) {
  const auto listed = [&](std::string_view name) { return listed_int(node, name, axis - 2); };
  const AttributeProto* pads = find_attribute(node, "pads");
  return {.taps = is_known(weight_size) || listed("kernel_shape") < 1 ? weight_size : listed("kernel_shape"),
          .stride = std::max<int64_t>(listed("strides"), 1),
          .dilation = std::max<int64_t>(listed("dilations"), 1),
          .pad_before = listed("pads"),
          .pad_after = pads != nullptr ? listed_int(node, "pads", axis - 2 + (pads->ints_size() / 2)) : 0,
          .output_padding = listed("output_padding")};
}

Window read_window(const NodeProto& node, int64_t axis, Scope& scope) {
  return read_window(node, axis, scope.fact(input_of(node, is_op(node, "QLinearConv") ? 3 : 1)).dim(axis));
}

Ints explicit_pads(const NodeView& op) {
  const int64_t count = 2 * (op.input(0).rank() - 2);
  const Ints pads = ints_attribute(op.node, "pads").value_or(Ints(std::max<int64_t>(count, 0)));
  const bool is_automatic = pads_to_same(op.node) || find_attribute(op.node, "output_shape") != nullptr;
  return is_automatic || std::ssize(pads) != count ? Ints() : pads;
}

Size frame_length_of(const NodeProto& stft, Scope& scope) {
  return input_of(stft, 3).empty() ? scope.fact(input_of(stft, 2)).dim(0) : scope.fact(stft.input(3)).only_element();
}

std::pair<int64_t, int64_t> split_same_padding(const NodeProto& node, int64_t total) {
  const int64_t before = (total + (string_attribute(node, "auto_pad", "") == "SAME_LOWER" ? 1 : 0)) / 2;
  return {before, total - before};
}

}  // namespace onnx_rewrite
