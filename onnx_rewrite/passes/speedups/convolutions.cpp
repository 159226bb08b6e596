#include <algorithm>
#include <numeric>

#include "onnx_rewrite/analysis/node_view.hpp"
#include "onnx_rewrite/decompositions/decompose.hpp"
#include "onnx_rewrite/operators/pad.hpp"
#include "onnx_rewrite/operators/slice.hpp"
#include "onnx_rewrite/operators/window.hpp"
#include "onnx_rewrite/passes/simplify/rules.hpp"
#include "onnx_rewrite/passes/speedups/speedups.hpp"

namespace onnx_rewrite {
namespace {

/// Past these, the nodes around the product cost more than it saves.
constexpr int64_t kMostPlaces = 8;
constexpr int64_t kFewestWeights = 8192;

/// The pads of a ConvTranspose crop its result. It is empty unless the node may be given other ones.
Ints crops_of(const NodeView& op) {
  return string_attribute(op.node, "auto_pad", "NOTSET") == "NOTSET" ? explicit_pads(op) : Ints();
}

Patch with_other_crops(const Site& site, NodeProto node, const std::string& data, const Ints& crops) {
  set_attribute(node, ints_attr("pads", crops));
  node.set_input(0, data);
  return replaced_by(site, [&](NodeFactory& f) {
    Values operands;
    for (const std::string& name : node.input()) operands.push_back(f.value(name));
    return f.copy(node, operands)[0];
  });
}

std::optional<Patch> slice_as_crops(const Site& site) {
  const NodeProto* before = producer_read_once(input_of(site.node, 0), "ConvTranspose", site.graph);
  const std::optional<AxisRange> range = before != nullptr ? only_sliced_axis(site.node, site.graph) : std::nullopt;
  if (!range || range->axis < 2 || range->count < 1) return std::nullopt;
  const NodeView op{*before, site.graph};
  Ints crops = crops_of(op);
  if (crops.empty()) return std::nullopt;
  crops[range->axis - 2] += range->first;
  crops[range->axis - 2 + (crops.size() / 2)] += op.result().dim(range->axis).number() - range->first - range->count;
  return with_other_crops(site, *before, before->input(0), crops);
}

std::optional<Patch> pad_as_fewer_crops(const Site& site) {
  const NodeView op{site.node, site.graph};
  const std::optional<Ints> zeros = zeros_around_image(input_of(op.node, 0), op.scope);
  Ints crops = crops_of(op);
  if (!zeros || zeros->size() != crops.size()) return std::nullopt;
  for (int64_t at = 0; at < std::ssize(crops); ++at) {
    crops[at] -= (*zeros)[at] * read_window(op.node, 2 + (at % (std::ssize(crops) / 2))).stride;
    if (crops[at] < 0) return std::nullopt;
  }
  return with_other_crops(site, op.node, op.scope.producer(op.node.input(0))->input(0), crops);
}

/// For each place of the result, the places that its taps read, side by side. The channels come last.
Value patches_of(const NodeView& op, const Window& window, int64_t first_tap, int64_t taps, NodeFactory& f) {
  const int64_t channels = op.input(0).dim(1).number();
  const int64_t length = op.input(0).dim(2).number();
  const int64_t places = op.result().dim(2).number();
  const int64_t first = first_tap - window.pad_before;
  const int64_t before = std::max<int64_t>(-first, 0);
  const int64_t after = std::max<int64_t>(first + ((places - 1) * window.stride) + taps - length, 0);
  Value rows =
      f.pad(f.transpose(f.reshape(f.value(op.node.input(0)), {channels, length}), {1, 0}), {before, 0, after, 0});
  if (places == 1) return f.reshape(f.slice(rows, 0, first + before, first + before + taps), {1, taps * channels});

  // A Gather copies one row at a time, so the rows should be long.
  const int64_t block = std::gcd(std::gcd(window.stride, taps), std::gcd(first + before, before + length + after));
  Ints blocks;
  for (int64_t place = 0; place < places; ++place) {
    for (int64_t tap = 0; tap < taps; tap += block) {
      blocks.push_back((first + before + (place * window.stride) + tap) / block);
    }
  }
  rows = f.reshape(rows, {(before + length + after) / block, block * channels});
  return f.reshape(f.gather(rows, f.ints(blocks), 0), {places, taps * channels});
}

}  // namespace

std::optional<Patch> lighten_transposed_convolution(const Site& site) {
  if (is_op(site.node, "Slice")) return slice_as_crops(site);
  if (!is_op(site.node, "ConvTranspose")) return std::nullopt;
  if (std::optional<Patch> patch = pad_as_fewer_crops(site)) return patch;
  const Ints strides = ints_attribute(site.node, "strides").value_or(Ints());
  const std::vector<const NodeProto*> readers = site.graph.consumers(site.node.output(0));
  const bool waits_for_a_slice = readers.size() == 1 && is_op(*readers[0], "Slice") &&
                                 slice_as_crops({*readers[0], site.graph, site.location, site.is_conditional});
  if (waits_for_a_slice || strides != Ints(strides.size(), 1)) return std::nullopt;
  return decomposed(site, [](const NodeProto& node, Graph& /*graph*/) { return is_op(node, "Conv"); });
}

std::optional<Patch> short_convolution_as_product(const Site& site) {
  const NodeView op{site.node, site.graph};
  const std::optional<Tensor> weights = is_op(op.node, "Conv") ? op.scope.stored(input_of(op.node, 1)) : std::nullopt;
  if (!weights || weights->rank() != 3 || weights->type() != Type::float32 || weights->size() < kFewestWeights ||
      pads_to_same(op.node) || site.graph.consumers(op.node.input(1)).size() != 1) {
    return std::nullopt;
  }
  const Shape data = op.input(0).fixed_shape().value_or(Shape());
  const int64_t places = op.result().dim(2).if_known().value_or(0);
  const Window window = read_window(op.node, 2, op.scope);
  if (data.size() != 3 || data[0] != 1 || data[1] != weights->shape()[1] || places < 1 || places > kMostPlaces ||
      window.dilation != 1 || !all_finite(*weights)) {
    return std::nullopt;
  }
  // The other taps only ever meet padding.
  const int64_t first_tap = std::max<int64_t>(window.pad_before - ((places - 1) * window.stride), 0);
  const int64_t taps = std::min(window.taps.number(), window.pad_before + data[2]) - first_tap;
  if (taps < 1) return std::nullopt;
  return replaced_by(site, [&](NodeFactory& f) {
    const int64_t outputs = weights->shape()[0];
    const Tensor matrix = weights->slice(2, first_tap, taps).transposed({2, 1, 0}).reshaped({taps * data[1], outputs});
    const Value product = f.op("MatMul", {patches_of(op, window, first_tap, taps, f), f.constant(matrix, "weights")});
    return f.unsqueeze(f.transpose(product + f.value(input_of(op.node, 2)), {1, 0}), {0});
  });
}

}  // namespace onnx_rewrite
