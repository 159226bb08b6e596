// Convolutions, pools, and the other operators on images.

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/spellings/spelling.hpp"

namespace onnx_rewrite {
namespace {

constexpr int64_t kMaxSeparateGroups = 256;

/// The pads before each of the window's axes, and then after each. Empty unless they are all given as numbers.
Ints explicit_pads(const Operation& it) {
  const int64_t count = 2 * (it.input(0).rank() - 2);
  const Ints pads = ints_attribute(it.node, "pads").value_or(Ints(std::max<int64_t>(count, 0)));
  const bool is_automatic = string_attribute(it.node, "auto_pad", "").starts_with("SAME") ||
                            find_attribute(it.node, "output_shape") != nullptr;
  return is_automatic || std::ssize(pads) != count ? Ints() : pads;
}

int64_t stride_of(const Operation& it, int64_t at) { return std::max<int64_t>(listed_int(it.node, "strides", at), 1); }

/// On both sides of one of the window's axes together, for the size that the result has. With a stride of 1, for the
/// size that the data has.
Size padding_needed(const Operation& it, int64_t at) {
  const Size kernel = it[1] ? it.input(1).dim(2 + at) : listed_int(it.node, "kernel_shape", at);
  Size reach = (kernel - 1) * std::max<int64_t>(listed_int(it.node, "dilations", at), 1);
  if (stride_of(it, at) == 1) return reach;
  return ((it.result().dim(2 + at) - 1) * stride_of(it, at)) + reach + 1 - it.input(0).dim(2 + at);
}

/// The node's, but for these.
Attributes attributes_without(const Operation& it, std::initializer_list<std::string_view> names) {
  Attributes attributes(it.node.attribute().begin(), it.node.attribute().end());
  std::erase_if(attributes, [&](const AttributeProto& each) { return std::ranges::count(names, each.name()) > 0; });
  return attributes;
}

/// The node's operands, with other data.
Values operands_with(const Value& data, const Operation& it) {
  Values operands = it.operands();
  operands.at(0) = data;
  return operands;
}

/// A dilation does nothing along an axis where the window is one element wide.
Values without_idle_dilations(const Operation& it) {
  const Ints dilations = ints_attribute(it.node, "dilations").value_or(Ints());
  for (int64_t at = 0; at < std::ssize(dilations); ++at) {
    const Size kernel = it[1] ? it.input(1).dim(2 + at) : listed_int(it.node, "kernel_shape", at);
    if (dilations[at] != 1 && kernel != 1) return {};
  }
  return dilations.empty() ? Values()
                           : Values{it.f.op(it.node.op_type(), it.operands(), attributes_without(it, {"dilations"}))};
}

/// A window along one axis is one along two, with a height of 1.
Values window_on_two_axes(const Operation& it) {
  if (it.input(0).rank() != 3) return {};
  Attributes attributes;
  for (const AttributeProto& attribute : it.node.attribute()) {
    Ints list(attribute.ints().begin(), attribute.ints().end());
    if (attribute.name() == "pads" && list.size() == 2) list.insert(list.begin() + 1, 0);
    list.insert(list.begin(), attribute.name() == "pads" || attribute.name() == "output_padding" ? 0 : 1);
    attributes.push_back(attribute.ints().empty() ? attribute : ints_attr(attribute.name(), list));
  }
  Values inputs{it.f.unsqueeze(it[0], {2})};
  if (it[1]) inputs.push_back(it.f.unsqueeze(it[1], {2}));
  if (it[2]) inputs.push_back(it[2]);
  return {it.f.squeeze(it.f.op(it.node.op_type(), inputs, attributes), 2)};
}

Values with_kernel_shape(const Operation& it) {
  const Shape kernel = it.input(1).fixed_shape().value_or(Shape());
  if (kernel.size() < 3) return {};
  Attributes attributes = attributes_without(it, {"kernel_shape"});
  attributes.push_back(ints_attr("kernel_shape", {kernel.begin() + 2, kernel.end()}));
  return {it.f.op(it.node.op_type(), it.operands(), attributes)};
}

/// SAME and VALID, as numbers.
Values with_explicit_pads(const Operation& it) {
  const std::string mode = string_attribute(it.node, "auto_pad", "NOTSET");
  const int64_t axes = it.input(0).rank() - 2;
  if (mode == "NOTSET" || axes < 1 || it.result().runtimes_disagree) return {};
  Ints pads(2 * axes);
  for (int64_t at = 0; at < axes && mode != "VALID"; ++at) {
    const Size total = padding_needed(it, at);
    if (!is_known(total) || total.number() < 0) return {};
    pads[at] = (total.number() + (mode == "SAME_LOWER" ? 1 : 0)) / 2;
    pads[axes + at] = total.number() - pads[at];
  }
  Attributes attributes = attributes_without(it, {"auto_pad", "pads"});
  attributes.push_back(ints_attr("pads", pads));
  return {it.f.op(it.node.op_type(), operands_with(it[0], it), attributes)};
}

/// The pads of a window, as a Pad of its data lists them.
Ints with_batch_and_channels(Ints pads) {
  pads.insert(pads.begin() + (std::ssize(pads) / 2), {0, 0});
  pads.insert(pads.begin(), {0, 0});
  return pads;
}

/// ONNX Runtime refuses a pad that is as long as `kernel_shape`, whatever the dilation. So a Pad does that work.
Values max_pool_of_padded_data(const Operation& it, const Ints& pads, const Attributes& attributes) {
  if (!is_op(it.node, "MaxPool") || !it.is_floating() || it.f.opset() < 11) return {};
  const Value data = it.f.op("Pad", {it[0], it.f.ints(with_batch_and_channels(pads)), it.number(-HUGE_VAL)});
  return {it.f.op("MaxPool", {data}, attributes)};
}

bool has_a_pad_as_long_as_the_kernel(const Operation& it, const Ints& pads) {
  return !it[1] && std::ranges::any_of(first_numbers(std::ssize(pads)), [&](int64_t at) {
    return pads[at] >= listed_int(it.node, "kernel_shape", at % (std::ssize(pads) / 2));
  });
}

/// The window that rounding up adds is one over more padding.
Values without_ceil_mode(const Operation& it) {
  Ints pads = explicit_pads(it);
  if (pads.empty() || int_attribute(it.node, "ceil_mode", 0) == 0 || it.result().runtimes_disagree) return {};
  const Ints given = pads;
  for (int64_t at = 0, axes = std::ssize(pads) / 2; at < axes; ++at) {
    if (stride_of(it, at) == 1) continue;
    const Size after = padding_needed(it, at) - pads[at];
    if (!is_known(after)) return {};
    pads[axes + at] = std::max(pads[axes + at], after.number());
  }
  Attributes attributes = attributes_without(it, {"auto_pad", "ceil_mode", "pads"});
  if (has_a_pad_as_long_as_the_kernel(it, pads)) return max_pool_of_padded_data(it, pads, attributes);
  if (pads != given && int_attribute(it.node, "count_include_pad", 0) != 0) {
    // From opset 19 the added padding does not count, and before it runtimes differ.
    if (given != Ints(given.size(), 0) || it.f.opset() < 19) return {};
    attributes = attributes_without(it, {"auto_pad", "ceil_mode", "count_include_pad", "pads"});
  }
  attributes.push_back(ints_attr("pads", pads));
  return {it.f.op(it.node.op_type(), {it[0]}, attributes)};
}

Values padded_beforehand(const Operation& it) {
  const Ints pads = explicit_pads(it);
  const bool counts_zeros = is_op(it.node, "Conv") || (int_attribute(it.node, "count_include_pad", 0) != 0 &&
                                                       int_attribute(it.node, "ceil_mode", 0) == 0);
  if (pads.empty() || !counts_zeros) return {};
  const Value data = it.f.pad(it[0], with_batch_and_channels(pads));
  return {it.f.op(it.node.op_type(), operands_with(data, it), attributes_without(it, {"count_include_pad", "pads"}))};
}

/// The pads of a ConvTranspose cut its result.
Values cut_afterwards(const Operation& it) {
  const Ints pads = explicit_pads(it);
  if (pads == Ints(pads.size(), 0)) return {};
  Value result = it.f.op("ConvTranspose", operands_with(it[0], it), attributes_without(it, {"pads"}));
  for (int64_t at = 0, axes = std::ssize(pads) / 2; at < axes; ++at) {
    const int64_t after = pads[axes + at];
    if (pads[at] != 0 || after != 0) result = it.f.slice(result, 2 + at, pads[at], after > 0 ? -after : kToTheEnd);
  }
  return {result};
}

/// With strides of 1 it is a Conv, with the kernel mirrored and each group's channels swapped.
Values transposed_as_conv(const Operation& it) {
  Ints pads = explicit_pads(it);
  const Shape kernel = it.input(1).fixed_shape().value_or(Shape());
  const int64_t axes = std::ssize(pads) / 2;
  const int64_t groups = int_attribute(it.node, "group", 1);
  if (pads.empty() || std::ssize(kernel) != 2 + axes || groups < 1 || !it.f.scope().stored(it.node.input(1))) return {};
  for (int64_t at = 0; at < 2 * axes; ++at) {
    const int64_t axis = at % axes;
    const Size reach = Size(kernel[2 + axis] - 1) * std::max<int64_t>(listed_int(it.node, "dilations", axis), 1);
    pads[at] = (reach - pads[at]).if_known().value_or(-1);
    if (pads[at] < 0 || listed_int(it.node, "strides", axis) > 1 || listed_int(it.node, "output_padding", axis) != 0) {
      return {};
    }
  }
  NodeFactory& f = it.f;
  Shape shape = kernel;
  shape[0] = groups * kernel[1];
  shape[1] = kernel[0] / groups;
  const Value taps = f.reverse(f.reshape(it[1], {groups, shape[1], kernel[1], -1}), 3);
  Values operands = operands_with(it[0], it);
  operands[1] = f.reshape(f.transpose(taps, {0, 2, 1, 3}), shape);
  Attributes attributes = attributes_without(it, {"auto_pad", "output_padding", "pads"});
  attributes.push_back(ints_attr("pads", pads));
  return {f.op("Conv", operands, attributes)};
}

/// As in the first step of a recurrence. The zeros may be too many to store.
Values convolution_of_zeros(const Operation& it) {
  const std::optional<Shape> shape = it.result().fixed_shape();
  if (!shape || shape->size() < 3 || !is_zeros(it.node.input(0), it.f.scope())) return {};
  if (!it.constant(1) || !all_finite(*it.constant(1))) return {};  // NOLINT(*-optional-access): checked
  Shape channels(shape->size() - 1, 1);
  channels[0] = (*shape)[1];
  const Value bias = it[2] ? it.f.reshape(it[2], channels) : it.number(0);
  return {it.f.op("Expand", {bias, it.f.ints(*shape)})};
}

Values group_by_group(const Operation& it) {
  const int64_t groups = int_attribute(it.node, "group", 1);
  if (groups < 2 || groups > kMaxSeparateGroups) return {};
  std::vector<Values> operands(groups);
  for (int at = 0; it[at]; ++at) {
    const Values parts = it.f.split(it[at], at == 0 ? 1 : 0, groups);
    for (int64_t group = 0; group < groups; ++group) operands[group].push_back(parts[group]);
  }
  Values results;
  for (const Values& each : operands) {
    results.push_back(it.f.op(it.node.op_type(), each, attributes_without(it, {"group"})));
  }
  return {it.f.concat(results, 1)};
}

/// With a scale for every axis, where that is a whole number.
Values resize_by_whole_scales(const Operation& it) {
  const Ints axes = ints_attribute(it.node, "axes").value_or(first_numbers(it.input(0).rank()));
  const std::optional<Tensor> given = it.constant(2);
  const bool crops = string_attribute(it.node, "coordinate_transformation_mode", "") == "tf_crop_and_resize";
  if (it.f.opset() < 13 || crops || string_attribute(it.node, "keep_aspect_ratio_policy", "stretch") != "stretch") {
    return {};
  }
  std::vector<double> scales(std::max<int64_t>(it.input(0).rank(), 0), 1);
  for (size_t at = 0; at < axes.size(); ++at) {
    const int64_t axis = checked_axis(axes[at], it.input(0).rank());
    const Size scale = it.result().dim(axis).divided_exactly(it.input(0).dim(axis));
    const bool is_given = given && std::cmp_equal(given->size(), axes.size());
    if (!is_given && !is_known(scale)) return {};
    scales[axis] = is_given ? to_reals(*given)[at] : static_cast<double>(scale.number());
  }
  const Value list = it.f.constant(real_tensor(Type::float32, scales, {std::ssize(scales)}), "scales");
  return {it.f.op("Resize", {it[0], Value(), list}, attributes_without(it, {"axes"}))};
}

Values with_explicit_mode(const Operation& it) {
  Attributes attributes = attributes_without(it, {"mode"});
  attributes.push_back(string_attr("mode", string_attribute(it.node, "mode", "nearest")));
  return {it.f.op(it.node.op_type(), it.operands(), attributes)};
}

Values blocks_by_transpose(const Operation& it) {
  const Shape from = it.input(0).fixed_shape().value_or(Shape());
  const Shape to = it.result().fixed_shape().value_or(Shape());
  if (from.size() != 4 || to.size() != 4 || element_count(from) < 1) return {};
  const int64_t block = int_attribute(it.node, "blocksize", 1);
  const auto rearranged = [&](const Shape& parts, const Ints& order) {
    return Values{it.f.reshape(it.f.transpose(it.f.reshape(it[0], parts), order), to)};
  };
  if (is_op(it.node, "SpaceToDepth")) {
    return rearranged({to[0], from[1], to[2], block, to[3], block}, {0, 3, 5, 1, 2, 4});
  }
  if (string_attribute(it.node, "mode", "DCR") == "CRD") {
    return rearranged({to[0], to[1], block, block, from[2], from[3]}, {0, 1, 4, 2, 5, 3});
  }
  return rearranged({to[0], block, block, to[1], from[2], from[3]}, {0, 3, 4, 1, 5, 2});
}

}  // namespace

Spellings window_spellings() {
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
