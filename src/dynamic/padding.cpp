// An exporter writes only how many steps a model pads. That number may be a constant, or what the traced length lacked
// to a fixed size, as in `128 - T`, or to a multiple of a stride, as in `-T % 4`. What reads the padding tells which.

#include <algorithm>

#include "onnx_rewrite/analysis/infer.hpp"
#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/operators/pad.hpp"
#include "onnx_rewrite/operators/window.hpp"
#include "src/dynamic/rules.hpp"
#include "src/import/layer/layer.hpp"

namespace scanify::dynamic {
namespace {

/// Up to this many steps are padded everywhere, unless they bring the length to a round number.
constexpr int64_t kMostOrdinaryPadding = 4;

/// The steps of a Concat's operand, if it is padding. A learned prefix is none, since its numbers differ.
int64_t filled_steps(const TracedNode& op, int operand, int64_t axis) {
  const std::optional<Tensor> constant = repeated_constant(op.node.input(operand), op.scope);
  const std::vector<double> numbers = constant ? to_reals(*constant) : std::vector<double>();
  const bool is_filled = is_zeros(op.node.input(operand), op.scope) ||
                         (constant && std::ranges::adjacent_find(numbers, std::not_equal_to()) == numbers.end());
  return is_filled && !op.dynamic_axis(operand, axis) ? op.input(operand).dim(axis).if_known().value_or(0) : 0;
}

/// How many steps the node adds before and after this axis of its result, whatever the length.
std::pair<int64_t, int64_t> added_steps(const TracedNode& op, int64_t axis) {
  if (is_op(op.node, "Concat") && op.axis(0) == axis) {
    return {filled_steps(op, 0, axis), filled_steps(op, op.node.input_size() - 1, axis)};
  }
  const std::optional<Sizes> pads = is_op(op.node, "Pad") ? pads_of(op.node, op.scope) : std::nullopt;
  if (!pads || pads != pads_of(op.node, op.trace.longer)) return {};
  const auto steps = [&](int64_t at) { return std::max<int64_t>(pads->at(at).if_known().value_or(0), 0); };
  return {steps(axis), steps(axis + op.rank())};
}

/// Whether the padding puts back what a Slice has just cut off, which shifts the steps and keeps their number.
bool restores_a_cut(const TracedNode& op, const DynamicAxis& result) {
  const NodeProto* cut = op.scope.producer(op.node.input(0));
  if (cut == nullptr || !is_op(*cut, "Slice")) return false;
  return std::ranges::any_of(op.trace.dynamic_axes(input_of(*cut, 0)), [&](const DynamicAxis& uncut) {
    return uncut.axis == result.axis && uncut.size == result.size && uncut.growth == result.growth;
  });
}

std::optional<Padding> padding_added_by(const TracedNode& op, Checks checks) {
  for (const DynamicAxis& result : op.trace.dynamic_axes(output_of(op.node, 0))) {
    const auto [before, after] = added_steps(op, result.axis);
    const int64_t size = result.size.if_known().value_or(0);
    if (before + after == 0) continue;
    const bool is_round = size % 8 == 0 || size % 10 == 0;
    // The models that are streamed pad both ends alike for their centred kernels.
    const bool is_centred = checks == Checks::for_a_stream && before == after;
    const bool may_fill_up =
        !restores_a_cut(op, result) && std::max(before, after) > (is_round && !is_centred ? 1 : kMostOrdinaryPadding);
    return Padding{before,
                   after,
                   may_fill_up ? fmt::format("the {} steps that {} adds may be meant to fill the length up to {}",
                                             before + after, node_text(op.node), size)
                               : "",
                   {result.axis, result.size - (before + after), result.growth}};
  }
  return std::nullopt;
}

/// Whether the value has more steps than before it was padded, and than its rate gives at the traced length. One more
/// than that may come from rounding.
bool has_extra_steps(const std::string& name, const Padding& padding, Trace& trace) {
  return std::ranges::any_of(trace.dynamic_axes(name), [&](const DynamicAxis& each) {
    const bool is_as_before = each.size == padding.unpadded.size && each.growth == padding.unpadded.growth;
    return !is_as_before && ((each.size - 1) * trace.growth - each.growth * trace.length).is_positive();
  });
}

/// Padding at the end that lets the last window end just there may have been computed for that. A kernel's own pads
/// that are equal on both sides are the usual constant ones.
bool may_fit_the_stride(const Window& window, const Size& size, const Padding& read) {
  const bool is_usual = read.after == 0 && window.pad_after <= window.pad_before;
  const Size slack = size + window.pad_before + window.pad_after - window.extent();
  return window.stride > 1 && !is_usual && slack.if_known().value_or(0) % window.stride == 0;
}

/// A state carries the padding into the other steps, so it shows even if it is cut off later.
bool recurs_along_the_length(const TracedNode& op) {
  if (is_layer(op.node)) return op.dynamic_axis(0, time_axis_of(op.node)).has_value();
  return is_op(op.node, "Scan") && scan_length(op.node, op.scope) != scan_length(op.current(), op.trace.longer);
}

bool is_returned(const TracedNode& op) {
  return std::ranges::any_of(op.scope.editor().graph().output(), [&](const ValueInfoProto& output) {
    return std::ranges::count(op.node.output(), output.name()) > 0;
  });
}

/// Returns whether the kernel reaches across the padding, which explains it.
bool follow_into_kernel(TracedNode& op, const Padding& read) {
  bool explains_it = false;
  for (const DynamicAxis& data : op.dynamic_axes(0)) {
    if (data.axis < 2) continue;
    const Window window = read_window(op.node, data.axis, op.scope);
    op.holds_for_one_remainder |= may_fit_the_stride(window, data.size, read);
    explains_it |= window.extent().if_known() > std::max(read.before, read.after);
  }
  return explains_it;
}

/// The same for the frames of an STFT. Equal padding at both ends centres them, whatever the length.
bool follow_into_frames(TracedNode& op, const Padding& read) {
  const Size frame = frame_length_of(op.node, op.scope);
  const Window window{.taps = frame, .stride = op.input(1).only_element().if_known().value_or(1)};
  op.holds_for_one_remainder |= read.before != read.after && may_fit_the_stride(window, op.input(0).dim(1), read);
  return frame.if_known() > std::max(read.before, read.after);
}

}  // namespace

void follow_padding(TracedNode& op, Checks checks) {
  std::unordered_map<std::string, Padding>& paddings = op.trace.paddings;
  std::optional<Padding> padding = padding_added_by(op, checks);
  for_each_read(op.node, [&](const std::string& name) {
    if (paddings.contains(name) && (!padding || padding->doubt.empty())) padding = paddings.at(name);
  });
  const bool is_a_kernel = has_window(op.node) && !is_op(op.node, "ConvTranspose");
  const bool is_explained = is_a_kernel && follow_into_kernel(op, padding.value_or(Padding()));
  if (!padding || is_explained || (is_op(op.node, "STFT") && follow_into_frames(op, *padding))) return;

  const auto is_too_long = [&](const std::string& name) { return has_extra_steps(name, *padding, op.trace); };
  const auto is_a_summary = [&](const std::string& name) { return op.trace.dynamic_axes(name).empty(); };
  const bool is_left_over = std::ranges::any_of(op.node.output(), is_too_long);
  const bool sums_up = std::ranges::all_of(op.node.output(), is_a_summary);
  // The layers of a stream run forward, and a delay before them is common.
  const bool is_carried = checks == Checks::all && recurs_along_the_length(op);
  const bool shows = (sums_up && !op.takes_first_steps) || is_carried || (is_left_over && is_returned(op));
  if (shows && !padding->doubt.empty()) fail_as_ambiguous(padding->doubt);
  if (!is_left_over) padding->doubt.clear();
  if (sums_up || (is_a_kernel && !is_left_over)) return;
  for (const std::string& output : op.node.output()) paddings[output] = *padding;
  paddings.erase("");
}

}  // namespace scanify::dynamic
