// Convolutions, pools, and the other operators on images.

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/decompositions/decomposition.hpp"
#include "onnx_rewrite/operators/window.hpp"

namespace onnx_rewrite {
namespace {

constexpr int64_t kMaxSeparateGroups = 256;

/// `at` counts the axes that the window slides along.
Window window_at(const Operation& op, int64_t at) { return read_window(op.node, 2 + at, op.scope); }

/// On both sides of one of the window's axes together, for the size that the result has. With a stride of 1, for the
/// size that the data has.
Size padding_needed(const Operation& op, int64_t at) {
  const Window window = window_at(op, at);
  if (window.stride == 1) return window.extent() - 1;
  return ((op.result().dim(2 + at) - 1) * window.stride) + window.extent() - op.input(0).dim(2 + at);
}

/// The node's, but for these.
Attributes attributes_without(const Operation& op, std::initializer_list<std::string_view> names) {
  Attributes attributes(op.node.attribute().begin(), op.node.attribute().end());
  std::erase_if(attributes, [&](const AttributeProto& each) { return std::ranges::count(names, each.name()) > 0; });
  return attributes;
}

/// The node's operands, with other data.
Values operands_with(const Value& data, const Operation& op) {
  Values operands = op.operands();
  operands.at(0) = data;
  return operands;
}

/// A dilation does nothing along an axis where the window is one element wide.
Values without_idle_dilations(const Operation& op) {
  const Ints dilations = ints_attribute(op.node, "dilations").value_or(Ints());
  for (int64_t at = 0; at < std::ssize(dilations); ++at) {
    if (dilations[at] != 1 && window_at(op, at).taps != 1) return {};
  }
  return dilations.empty() ? Values()
                           : Values{op.f.op(op.node.op_type(), op.operands(), attributes_without(op, {"dilations"}))};
}

/// A window along one axis is one along two, with a height of 1.
Values window_on_two_axes(const Operation& op) {
  if (op.input(0).rank() != 3) return {};
  Attributes attributes;
  for (const AttributeProto& attribute : op.node.attribute()) {
    Ints list(attribute.ints().begin(), attribute.ints().end());
    if (attribute.name() == "pads" && list.size() == 2) list.insert(list.begin() + 1, 0);
    list.insert(list.begin(), attribute.name() == "pads" || attribute.name() == "output_padding" ? 0 : 1);
    attributes.push_back(attribute.ints().empty() ? attribute : ints_attr(attribute.name(), list));
  }
  Values inputs{op.f.unsqueeze(op[0], {2})};
  if (op[1]) inputs.push_back(op.f.unsqueeze(op[1], {2}));
  if (op[2]) inputs.push_back(op[2]);
  return {op.f.squeeze(op.f.op(op.node.op_type(), inputs, attributes), 2)};
}

Values with_kernel_shape(const Operation& op) {
  const Shape kernel = op.input(1).fixed_shape().value_or(Shape());
  if (kernel.size() < 3) return {};
  Attributes attributes = attributes_without(op, {"kernel_shape"});
  attributes.push_back(ints_attr("kernel_shape", {kernel.begin() + 2, kernel.end()}));
  return {op.f.op(op.node.op_type(), op.operands(), attributes)};
}

/// SAME and VALID, as numbers.
Values with_explicit_pads(const Operation& op) {
  const std::string mode = string_attribute(op.node, "auto_pad", "NOTSET");
  const int64_t axes = op.input(0).rank() - 2;
  if (mode == "NOTSET" || axes < 1 || op.result().runtimes_disagree) return {};
  Ints pads(2 * axes);
  for (int64_t at = 0; at < axes && mode != "VALID"; ++at) {
    const Size total = padding_needed(op, at);
    if (!is_known(total) || total.number() < 0) return {};
    std::tie(pads[at], pads[axes + at]) = split_same_padding(op.node, total.number());
  }
  Attributes attributes = attributes_without(op, {"auto_pad", "pads"});
  attributes.push_back(ints_attr("pads", pads));
  return {op.f.op(op.node.op_type(), operands_with(op[0], op), attributes)};
}

/// The pads of a window, as a Pad of its data lists them.
Ints with_batch_and_channels(Ints pads) {
  pads.insert(pads.begin() + (std::ssize(pads) / 2), {0, 0});
  pads.insert(pads.begin(), {0, 0});
  return pads;
}

/// ONNX Runtime refuses a pad that is as long as `kernel_shape`, whatever the dilation. So a Pad does that work.
Values max_pool_of_padded_data(const Operation& op, const Ints& pads, const Attributes& attributes) {
  if (!is_op(op.node, "MaxPool") || !op.is_floating() || op.f.opset() < 11) return {};
  const Value data = op.f.op("Pad", {op[0], op.f.ints(with_batch_and_channels(pads)), op.number(-HUGE_VAL)});
  return {op.f.op("MaxPool", {data}, attributes)};
}

bool has_a_pad_as_long_as_the_kernel(const Operation& op, const Ints& pads) {
  return !op[1] && std::ranges::any_of(first_numbers(std::ssize(pads)), [&](int64_t at) {
    return pads[at] >= listed_int(op.node, "kernel_shape", at % (std::ssize(pads) / 2));
  });
}

/// The window that rounding up adds is one over more padding.
Values without_ceil_mode(const Operation& op) {
  Ints pads = explicit_pads(op);
  if (pads.empty() || int_attribute(op.node, "ceil_mode", 0) == 0 || op.result().runtimes_disagree) return {};
  const Ints given = pads;
  for (int64_t at = 0, axes = std::ssize(pads) / 2; at < axes; ++at) {
    if (window_at(op, at).stride == 1) continue;
    const Size after = padding_needed(op, at) - pads[at];
    if (!is_known(after)) return {};
    pads[axes + at] = std::max(pads[axes + at], after.number());
  }
  Attributes attributes = attributes_without(op, {"auto_pad", "ceil_mode", "pads"});
  if (has_a_pad_as_long_as_the_kernel(op, pads)) return max_pool_of_padded_data(op, pads, attributes);
  if (pads != given && int_attribute(op.node, "count_include_pad", 0) != 0) {
    // From opset 19 the added padding does not count, and before it runtimes differ.
    if (given != Ints(given.size(), 0) || op.f.opset() < 19) return {};
    attributes = attributes_without(op, {"auto_pad", "ceil_mode", "count_include_pad", "pads"});
  }
  attributes.push_back(ints_attr("pads", pads));
  return {op.f.op(op.node.op_type(), {op[0]}, attributes)};
}

Values padded_beforehand(const Operation& op) {
  const Ints pads = explicit_pads(op);
  const bool counts_zeros = is_op(op.node, "Conv") || (int_attribute(op.node, "count_include_pad", 0) != 0 &&
                                                       int_attribute(op.node, "ceil_mode", 0) == 0);
  if (pads.empty() || !counts_zeros) return {};
  const Value data = op.f.pad(op[0], with_batch_and_channels(pads));
  return {op.f.op(op.node.op_type(), operands_with(data, op), attributes_without(op, {"count_include_pad", "pads"}))};
}

/// The pads of a ConvTranspose cut its result.
Values cut_afterwards(const Operation& op) {
  const Ints pads = explicit_pads(op);
  if (pads == Ints(pads.size(), 0)) return {};
  Value result = op.f.op("ConvTranspose", operands_with(op[0], op), attributes_without(op, {"pads"}));
  for (int64_t at = 0, axes = std::ssize(pads) / 2; at < axes; ++at) {
    const int64_t after = pads[axes + at];
    if (pads[at] != 0 || after != 0) result = op.f.slice(result, 2 + at, pads[at], after > 0 ? -after : kToTheEnd);
  }
  return {result};
}

/// With strides of 1 it is a Conv, with the kernel mirrored and each group's channels swapped.
Values transposed_as_conv(const Operation& op) {
  Ints pads = explicit_pads(op);
  const Shape kernel = op.input(1).fixed_shape().value_or(Shape());
  const int64_t axes = std::ssize(pads) / 2;
  const int64_t groups = int_attribute(op.node, "group", 1);
  if (pads.empty() || std::ssize(kernel) != 2 + axes || groups < 1 || !op.f.scope().stored(op.node.input(1))) return {};
  for (int64_t at = 0; at < 2 * axes; ++at) {
    const Window window = window_at(op, at % axes);
    pads[at] = (window.extent() - 1 - pads[at]).if_known().value_or(-1);
    if (pads[at] < 0 || window.stride > 1 || window.output_padding != 0) return {};
  }
  NodeFactory& f = op.f;
  Shape shape = kernel;
  shape[0] = groups * kernel[1];
  shape[1] = kernel[0] / groups;
  const Value taps = f.reverse(f.reshape(op[1], {groups, shape[1], kernel[1], -1}), 3);
  Values operands = operands_with(op[0], op);
  operands[1] = f.reshape(f.transpose(taps, {0, 2, 1, 3}), shape);
  Attributes attributes = attributes_without(op, {"auto_pad", "output_padding", "pads"});
  attributes.push_back(ints_attr("pads", pads));
  return {f.op("Conv", operands, attributes)};
}

/// A recurrence convolves zeros in its first step. The zeros may be too many to store.
Values convolution_of_zeros(const Operation& op) {
  const std::optional<Shape> shape = op.result().fixed_shape();
  if (!shape || shape->size() < 3 || !is_zeros(op.node.input(0), op.f.scope())) return {};
  if (!op.constant(1) || !all_finite(*op.constant(1))) return {};  // NOLINT(*-optional-access): checked
  Shape channels(shape->size() - 1, 1);
  channels[0] = (*shape)[1];
  const Value bias = op[2] ? op.f.reshape(op[2], channels) : op.number(0);
  return {op.f.op("Expand", {bias, op.f.ints(*shape)})};
}

Values group_by_group(const Operation& op) {
  const int64_t groups = int_attribute(op.node, "group", 1);
  if (groups < 2 || groups > kMaxSeparateGroups) return {};
  std::vector<Values> operands(groups);
  for (int at = 0; op[at]; ++at) {
    const Values parts = op.f.split(op[at], at == 0 ? 1 : 0, groups);
    for (int64_t group = 0; group < groups; ++group) operands[group].push_back(parts[group]);
  }
  Values results;
  for (const Values& each : operands) {
    results.push_back(op.f.op(op.node.op_type(), each, attributes_without(op, {"group"})));
  }
  return {op.f.concat(results, 1)};
}

/// With a scale for every axis, where that is a whole number.
Values resize_by_whole_scales(const Operation& op) {
  const Ints axes = ints_attribute(op.node, "axes").value_or(first_numbers(op.input(0).rank()));
  const std::optional<Tensor> given = op.constant(2);
  const bool crops = string_attribute(op.node, "coordinate_transformation_mode", "") == "tf_crop_and_resize";
  if (op.f.opset() < 13 || crops || string_attribute(op.node, "keep_aspect_ratio_policy", "stretch") != "stretch") {
    return {};
  }
  std::vector<double> scales(std::max<int64_t>(op.input(0).rank(), 0), 1);
  for (size_t at = 0; at < axes.size(); ++at) {
    const int64_t axis = checked_axis(axes[at], op.input(0).rank());
    const Size scale = op.result().dim(axis).divided_exactly(op.input(0).dim(axis));
    const bool is_given = given && std::cmp_equal(given->size(), axes.size());
    if (!is_given && !is_known(scale)) return {};
    scales[axis] = is_given ? to_reals(*given)[at] : static_cast<double>(scale.number());
  }
  const Value list = op.f.constant(real_tensor(Type::float32, scales, {std::ssize(scales)}), "scales");
  return {op.f.op("Resize", {op[0], Value(), list}, attributes_without(op, {"axes"}))};
}

Values with_explicit_mode(const Operation& op) {
  Attributes attributes = attributes_without(op, {"mode"});
  attributes.push_back(string_attr("mode", string_attribute(op.node, "mode", "nearest")));
  return {op.f.op(op.node.op_type(), op.operands(), attributes)};
}

Values blocks_by_transpose(const Operation& op) {
  const Shape from = op.input(0).fixed_shape().value_or(Shape());
  const Shape to = op.result().fixed_shape().value_or(Shape());
  if (from.size() != 4 || to.size() != 4 || element_count(from) < 1) return {};
  const int64_t block = int_attribute(op.node, "blocksize", 1);
  const auto rearranged = [&](const Shape& parts, const Ints& order) {
    return Values{op.f.reshape(op.f.transpose(op.f.reshape(op[0], parts), order), to)};
  };
  if (is_op(op.node, "SpaceToDepth")) {
    return rearranged({to[0], from[1], to[2], block, to[3], block}, {0, 3, 5, 1, 2, 4});
  }
  if (string_attribute(op.node, "mode", "DCR") == "CRD") {
    return rearranged({to[0], to[1], block, block, from[2], from[3]}, {0, 1, 4, 2, 5, 3});
  }
  return rearranged({to[0], block, block, to[1], from[2], from[3]}, {0, 3, 4, 1, 5, 2});
}

}  // namespace

Decompositions window_decompositions() {
  return {
      {{"Conv", "ConvTranspose"}, convolution_of_zeros},
      {{"Conv", "ConvTranspose"}, with_kernel_shape},
      {{"AveragePool", "Conv", "ConvTranspose", "MaxPool"}, without_idle_dilations},
      {{"AveragePool", "Conv", "ConvTranspose", "GlobalAveragePool", "GlobalMaxPool", "MaxPool"}, window_on_two_axes},
      {{"AveragePool", "Conv", "MaxPool"}, with_explicit_pads},
      {{"AveragePool", "MaxPool"}, without_ceil_mode},
      {{"AveragePool", "Conv"}, padded_beforehand},
      {{"ConvTranspose"}, transposed_as_conv},
      {{"ConvTranspose"}, cut_afterwards},
      {{"Conv", "ConvTranspose"}, group_by_group},
      {{"Resize"}, resize_by_whole_scales},
      {{"Resize", "Upsample"}, with_explicit_mode},
      {{"DepthToSpace", "SpaceToDepth"}, blocks_by_transpose}};
}

}  // namespace onnx_rewrite
