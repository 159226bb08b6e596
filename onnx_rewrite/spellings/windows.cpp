// Convolutions and pools.

#include <algorithm>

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
    const Size kernel = it[1] ? it.input(1).dim(2 + at) : listed_int(it.node, "kernel_shape", at);
    const Size extent = ((kernel - 1) * std::max<int64_t>(listed_int(it.node, "dilations", at), 1)) + 1;
    const int64_t stride = std::max<int64_t>(listed_int(it.node, "strides", at), 1);
    const Size total =
        stride == 1 ? extent - 1 : ((it.result().dim(2 + at) - 1) * stride) + extent - it.input(0).dim(2 + at);
    if (!is_known(total) || total.number() < 0) return {};
    pads[at] = (total.number() + (mode == "SAME_LOWER" ? 1 : 0)) / 2;
    pads[axes + at] = total.number() - pads[at];
  }
  Attributes attributes = attributes_without(it, {"auto_pad", "pads"});
  attributes.push_back(ints_attr("pads", pads));
  return {it.f.op(it.node.op_type(), operands_with(it[0], it), attributes)};
}

Values padded_beforehand(const Operation& it) {
  Ints pads = explicit_pads(it);
  const bool counts_zeros = is_op(it.node, "Conv") || (int_attribute(it.node, "count_include_pad", 0) != 0 &&
                                                       int_attribute(it.node, "ceil_mode", 0) == 0);
  if (pads.empty() || !counts_zeros) return {};
  Value data = it[0];
  if (pads != Ints(pads.size(), 0)) {
    pads.insert(pads.begin() + (std::ssize(pads) / 2), {0, 0});
    pads.insert(pads.begin(), {0, 0});
    data = it.f.opset() >= 11 ? it.f.op("Pad", {data, it.f.ints(pads)})
                              : it.f.op("Pad", {data}, {ints_attr("pads", pads)});
  }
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
    if (pads[at] < 0 || listed_int(it.node, "strides", axis) > 1 || listed_int(it.node, "output_padding", axis) != 0)
      return {};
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

Values group_by_group(const Operation& it) {
  const int64_t groups = int_attribute(it.node, "group", 1);
  if (groups < 2 || groups > kMaxSeparateGroups) return {};
  std::vector<Values> operands(groups);
  for (int at = 0; it[at]; ++at) {
    const Values parts = it.f.split(it[at], at == 0 ? 1 : 0, groups);
    for (int64_t group = 0; group < groups; ++group) operands[group].push_back(parts[group]);
  }
  Values results;
  for (const Values& each : operands)
    results.push_back(it.f.op(it.node.op_type(), each, attributes_without(it, {"group"})));
  return {it.f.concat(results, 1)};
}

}  // namespace

Spellings window_spellings() {
  return {
      {{"Conv", "ConvTranspose"}, with_kernel_shape},
      {{"AveragePool", "Conv", "ConvTranspose", "GlobalAveragePool", "GlobalMaxPool", "MaxPool"}, window_on_two_axes},
      {{"AveragePool", "Conv", "MaxPool"}, with_explicit_pads},
      {{"AveragePool", "Conv"}, padded_beforehand},
      {{"ConvTranspose"}, transposed_as_conv},
      {{"ConvTranspose"}, cut_afterwards},
      {{"Conv", "ConvTranspose"}, group_by_group}};
}

}  // namespace onnx_rewrite
