#include <algorithm>
#include <cmath>

#include "onnx_rewrite/analysis/node_view.hpp"
#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/operators/pad.hpp"
#include "onnx_rewrite/operators/window.hpp"
#include "onnx_rewrite/passes/simplify/rules.hpp"

namespace onnx_rewrite {
namespace {

/// One number for each channel. It is empty unless the operand is stored and has that shape.
std::vector<double> for_each_channel(const NodeProto& node, int operand, int64_t channels, Scope& scope) {
  const std::optional<Tensor> stored = scope.stored(input_of(node, operand));
  return stored && stored->shape() == Shape{channels} ? to_reals(*stored) : std::vector<double>();
}

/// Multiplies the weights of each output channel by its factor.
Tensor scaled_weights(const NodeProto& convolution, const Tensor& weights, const std::vector<double>& factors) {
  const Shape& shape = weights.shape();
  const int64_t taps = weights.size() / (shape[0] * shape[1]);
  const int64_t inputs_in_a_group = shape[0] * shape[1] / std::ssize(factors);
  std::vector<double> numbers = to_reals(weights);
  for (int64_t at = 0; at < weights.size(); ++at) {
    const int64_t row = at / taps / shape[1];
    const int64_t column = at / taps % shape[1];
    numbers[at] *= factors[is_op(convolution, "Conv") ? row : (row / inputs_in_a_group * shape[1]) + column];
  }
  return real_tensor(weights.type(), numbers, shape);
}

/// It is 0 if the weights do not fit the node.
int64_t output_channels(const NodeProto& convolution, const Tensor& weights) {
  const int64_t groups = int_attribute(convolution, "group", 1);
  if (weights.rank() < 3 || weights.size() == 0 || groups < 1 || weights.shape()[0] % groups != 0) return 0;
  return is_op(convolution, "Conv") ? weights.shape()[0] : weights.shape()[1] * groups;
}

bool has_one_tap_and_nothing_else(const NodeView& conv) {
  for (int64_t axis = 2; axis < conv.input(0).rank(); ++axis) {
    if (!read_window(conv.node, axis, conv.scope).is_pointwise()) return false;
  }
  return true;
}

/// For indices `tap * dilation + place` into the last axis, which reach its end, this gives the dilation.
std::optional<int64_t> dilation_of_neighbours(const NodeView& gather) {
  const std::optional<Tensor> indices = gather.constant(1);
  if (!indices || indices->rank() != 2 || indices->shape()[0] < 2 || indices->size() == 0 ||
      gather.input(0).rank() < 1 || gather.axis(0) != gather.rank() - 1) {
    return std::nullopt;
  }
  const int64_t width = indices->shape()[1];
  const Ints places = to_ints(*indices);
  const int64_t dilation = places[width];
  for (int64_t at = 0; at < std::ssize(places); ++at) {
    if (dilation < 1 || places[at] != (at / width * dilation) + (at % width)) return std::nullopt;
  }
  return gather.input(0).dim(-1) == places.back() + 1 ? std::optional(dilation) : std::nullopt;
}

/// Passes also a Gather of the only place that an axis has, which is what `unfold` makes of a single frame.
std::string before_idle_moves(const std::string& name, Scope& scope) {
  std::string source = before_reshapes(name, scope);
  const NodeProto* node = scope.producer(source);
  if (node == nullptr || !is_op(*node, "Gather")) return source;
  const NodeView op{*node, scope};
  const bool is_idle = op.input(0).dim(int_attribute(*node, "axis", 0)) == 1 && op.input(1).only_element() == 0;
  return is_idle ? before_idle_moves(node->input(0), scope) : source;
}

}  // namespace

std::optional<Patch> fold_batch_normalization(const Site& site) {
  const NodeProto& node = site.node;
  Graph& graph = site.graph;
  if (!is_op(node, "BatchNormalization") || node.output_size() != 1 || int_attribute(node, "training_mode", 0) != 0) {
    return std::nullopt;
  }
  const NodeProto* convolution = producer_read_once(input_of(node, 0), "Conv", graph);
  if (convolution == nullptr) convolution = producer_read_once(input_of(node, 0), "ConvTranspose", graph);
  const std::optional<Tensor> weights = convolution != nullptr ? graph.stored(input_of(*convolution, 1)) : std::nullopt;
  // Weights that another node reads too would be stored twice.
  if (!weights || weights->type() != Type::float32 || graph.consumers(convolution->input(1)).size() != 1) {
    return std::nullopt;
  }
  const int64_t channels = output_channels(*convolution, *weights);
  std::vector<double> factors = for_each_channel(node, 1, channels, graph);
  const std::vector<double> shifts = for_each_channel(node, 2, channels, graph);
  const std::vector<double> means = for_each_channel(node, 3, channels, graph);
  const std::vector<double> variances = for_each_channel(node, 4, channels, graph);
  std::vector<double> bias = input_of(*convolution, 2).empty() ? std::vector<double>(channels)
                                                               : for_each_channel(*convolution, 2, channels, graph);
  if (factors.empty() || shifts.empty() || means.empty() || variances.empty() || bias.empty() ||
      !graph.editor().reserve_folding_bytes(weights->byte_size())) {
    return std::nullopt;
  }
  for (int64_t at = 0; at < channels; ++at) {
    factors[at] /= std::sqrt(variances[at] + float_attribute(node, "epsilon", 1e-5F));
    bias[at] = ((bias[at] - means[at]) * factors[at]) + shifts[at];
  }
  const Tensor scaled = scaled_weights(*convolution, *weights, factors);
  if (!all_finite(scaled)) return std::nullopt;
  return replaced_by(site, [&](NodeFactory& f) {
    return f.copy(*convolution, {f.value(convolution->input(0)), f.constant(scaled, "weights"),
                                 f.constant(real_tensor(Type::float32, bias, {channels}), "bias")})[0];
  });
}

std::optional<Patch> fold_unfolding(const Site& site) {
  const NodeView op{site.node, site.graph};
  const NodeProto* gather =
      is_op(op.node, "Conv") ? op.scope.producer(before_reshapes(input_of(op.node, 0), op.scope)) : nullptr;
  if (gather == nullptr || !is_op(*gather, "Gather")) return std::nullopt;
  const NodeView unfold{*gather, op.scope};
  const std::optional<int64_t> dilation = dilation_of_neighbours(unfold);
  Shape data = op.input(0).fixed_shape().value_or(Shape());
  const std::optional<Tensor> weights = op.scope.stored(input_of(op.node, 1));
  if (!dilation || data.size() < 3 || !weights || weights->rank() != std::ssize(data) ||
      !has_one_tap_and_nothing_else(op)) {
    return std::nullopt;
  }
  // Each channel must hold one row of the indices, and the rows for one channel of the data must be in one group.
  const int64_t taps = unfold.input(1).dim(0).number();
  Shape kernel = weights->shape();
  if (product_after(sizes_of(data), 1) != data.back() || unfold.input(1).dim(1) != data.back() ||
      kernel[1] % taps != 0) {
    return std::nullopt;
  }
  kernel[1] /= taps;
  kernel.back() = taps;
  data[1] /= taps;
  data.back() = unfold.input(0).dim(-1).number();

  NodeFactory f(site.graph, label_of(op.node));
  const std::string source = before_idle_moves(gather->input(0), op.scope);
  Ints dilations(data.size() - 2, 1);
  dilations.back() = *dilation;
  NodeProto conv = op.node;
  remove_attribute(conv, "auto_pad");
  set_attribute(conv, ints_attr("kernel_shape", {kernel.begin() + 2, kernel.end()}));
  set_attribute(conv, ints_attr("dilations", dilations));
  Values operands{f.reshape(f.value(source), data), f.constant(weights->reshaped(kernel), "weights")};
  if (const std::optional<Ints> pads = zeros_around_image(operands[0].name, f.scope())) {
    set_attribute(conv, ints_attr("pads", *pads));
    operands[0] = f.value(op.scope.producer(operands[0].name)->input(0));
  }
  if (!input_of(op.node, 2).empty()) operands.push_back(f.value(op.node.input(2)));
  return replacing(site, f.copy(conv, operands), f);
}

}  // namespace onnx_rewrite
