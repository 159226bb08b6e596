// Convolutions and pools that slide along time.
#include <algorithm>

#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

/// The node's kernel along one axis of its data.
struct Kernel {
  Kernel(const Visit& it, int64_t axis) {
    const int64_t place = axis - 2;
    const auto listed = [&](std::string_view name) { return checked_steps(listed_int(it.node, name, place)); };
    const int weights = is_op(it.node, "QLinearConv") ? 3 : 1;
    taps = listed("kernel_shape") > 0 ? listed("kernel_shape") : checked_steps(it.fact(weights).dim(axis));
    dilation = std::max<int64_t>(listed("dilations"), 1);
    stride = std::max<int64_t>(listed("strides"), 1);
    extent = checked_steps(((taps - 1) * dilation) + 1);
  }

  int64_t taps;
  int64_t dilation;
  int64_t stride;
  int64_t extent;
};

/// What SAME pads an axis by, at both ends together.
int64_t pads_for_same(Visit& it, int64_t axis) {
  const Kernel kernel(it, axis);
  if (is_op(it.node, "ConvTranspose")) {
    if (kernel.extent < kernel.stride || listed_int(it.node, "output_padding", axis - 2) != 0) {
      fail("runtimes disagree on its auto_pad; give it pads");
    }
    return kernel.extent - kernel.stride;
  }
  if (kernel.dilation > 1) fail("runtimes disagree on auto_pad with dilations; give it pads");
  const auto pads_at = [&](int64_t size) {
    return std::max<int64_t>(kernel.extent - floor_mod(size - 1, kernel.stride) - 1, 0);
  };
  // The stride divides all of the length but `extra`.
  const Size size = axis == it.sequence(0)->axis ? it.sequence(0)->extra : it.fact(0).dim(axis);
  if (!is_known(size) && kernel.stride > 1) fail("its auto_pad depends on a free size; fix that with --dim");
  const int64_t pads = pads_at(size.if_known().value_or(0));
  if (const Size traced = it.traced_size(0, axis); is_known(traced) && pads_at(traced.number()) != pads) {
    fail_as_ambiguous("its auto_pad gives other pads there than at a multiple of its stride");
  }
  return pads;
}

/// The node with explicit pads, from which those along time are taken out.
struct Unpadded {
  Unpadded(Visit& it, const Sequence& sequence)
      : node(it.node), spatial_axes(it.fact(0).rank() - 2), place(sequence.axis - 2) {
    const std::string mode = string_attribute(node, "auto_pad", "NOTSET");
    pads = mode == "NOTSET" ? ints_attribute(node, "pads").value_or(Ints()) : Ints();
    pads.resize(2 * spatial_axes);
    for (int64_t at = 0; at < spatial_axes && mode.starts_with("SAME"); ++at) {
      const int64_t both = pads_for_same(it, at + 2);
      pads[at] = mode == "SAME_UPPER" ? both / 2 : both - (both / 2);
      pads[at + spatial_axes] = both - pads[at];
    }
    before = checked_steps(pads[place]);
    after = checked_steps(pads[place + spatial_axes]);
    if (before < 0 || after < 0) fail("its pads are negative");
    remove_attribute(node, "auto_pad");
    pad_time(0, 0);
  }

  void pad_time(int64_t front, int64_t end) {
    pads[place] = front;
    pads[place + spatial_axes] = end;
    set_attribute(node, ints_attr("pads", pads));
  }

  NodeProto node;
  int64_t spatial_axes;
  int64_t place;  // Of time, among them.
  Ints pads;
  int64_t before = 0;
  int64_t after = 0;
};

Value padding_of(Visit& it) {
  const Type type = it.fact(0).type;
  if (is_any_op(it.node, {"ConvInteger", "QLinearConv"}) && !input_of(it.node, 2).empty()) return it.steady(2);
  if (!is_op(it.node, "MaxPool") || type == Type::uint8) return it.f.number(type, 0);
  return it.f.number(type, type == Type::int8 ? std::numeric_limits<int8_t>::min() : -kInfinity);
}

/// The first averages were taken with zeros for padding, and should be of the real steps alone.
Sequence without_padding_counted(Visit& it, const Sequence& averages, const Kernel& kernel, int64_t padding) {
  std::vector<double> factors;
  for (int64_t left = padding; left > 0; left -= kernel.stride) {
    const int64_t real_taps = kernel.taps - ceil_div(left, kernel.dilation);
    if (real_taps < 1) fail("it averages nothing but padding");
    factors.push_back(static_cast<double>(kernel.taps) / static_cast<double>(real_taps));
  }
  factors.push_back(1);
  NodeFactory& f = it.f;
  const Value table = f.constant(real_tensor(it.fact(0).type, factors, {std::ssize(factors)}), "factors");
  const Value last = f.ints({std::ssize(factors) - 1});
  const auto corrected = [&](const std::string& steps, const std::string& numbers) {
    const Value place = f.value(numbers);
    const Value is_listed = f.op("And", {f.op("Greater", {place, f.ints({-1})}), f.op("Less", {place, last})});
    return (f.value(steps) * f.gather(table, f.op("Where", {is_listed, place, last}), 0)).name;
  };
  const Sequence numbers = step_numbers(it, averages, it.fact(0).rank());
  Sequence result = averages;
  result.piece = corrected(averages.piece, numbers.piece);
  if (result.lead > 0) result.past = corrected(averages.past, numbers.past);
  return result;
}

/// An adaptive pool, or one over all steps, is exported with a kernel that follows from the frozen length.
void check_frozen_kernel(Visit& it, const Kernel& kernel, int64_t axis) {
  const Size windows = it.flow.traced->fact(it.node.output(0)).dim(axis);
  if (kernel.extent > 1 && windows == 1) fail_as_ambiguous("its kernel may be meant to span all steps");
  constexpr int64_t kFewWindows = 8;
  const int64_t count = windows.if_known().value_or(kMaxSteps);
  const bool may_be_adaptive = count <= kernel.stride || (count <= kFewWindows && kernel.stride > kFewWindows / 2);
  if (it.node.op_type().ends_with("Pool") && may_be_adaptive) {
    fail_as_ambiguous(fmt::format("its stride of {} may be a share of that length", kernel.stride));
  }
}

const Sequence* sequence_under_kernel(const Visit& it) {
  const Sequence* sequence = it.sequence(0);
  return sequence != nullptr && sequence->axis >= 2 && output_of(it.node, 1).empty() ? sequence : nullptr;
}

}  // namespace

bool convolution_or_pool(Visit& it) {
  const Sequence* data = sequence_under_kernel(it);
  if (data == nullptr) return false;
  const Kernel kernel(it, data->axis);
  require_multiple(data->rate, kernel.stride);
  const Unpadded unpadded(it, *data);
  if (it.flow.traced) check_frozen_kernel(it, kernel, data->axis);
  const Sequence padded = with_end(it, with_front(it, *data, unpadded.before, padding_of(it)), unpadded.after);
  const bool has_partial_window =
      int_attribute(it.node, "ceil_mode", 0) != 0 && (padded.extra - kernel.extent) % kernel.stride != 0;
  if (has_partial_window) fail("with ceil_mode, its last window reads past the end of the piece");

  Sequence result =
      windowed(it, padded, {kernel.extent, kernel.stride},
               [&](const Value& steps, const Size& /*count*/) { return it.run(unpadded.node, {{0, steps}})[0]; });
  if (is_op(it.node, "AveragePool") && unpadded.before > 0 && int_attribute(it.node, "count_include_pad", 0) == 0) {
    result = without_padding_counted(it, result, kernel, unpadded.before);
  }
  it.give(0, result);
  return true;
}

/// Each step adds to `extent` steps of the result, from its own on. So the result's next `stride` steps are complete,
/// and they take a few earlier steps too.
bool transposed_convolution(Visit& it) {
  const Sequence* data = sequence_under_kernel(it);
  if (data == nullptr) return false;
  require_plain_axis(*data);
  if (find_attribute(it.node, "output_shape") != nullptr) fail("its output_shape fixes the length; give it pads");
  const Kernel kernel(it, data->axis);
  Unpadded unpadded(it, *data);
  Ints output_padding = ints_attribute(it.node, "output_padding").value_or(Ints());
  output_padding.resize(unpadded.spatial_axes);
  const int64_t overhang = kernel.extent - kernel.stride;
  const int64_t added = checked_steps(std::exchange(output_padding[unpadded.place], std::max<int64_t>(-overhang, 0)));
  if (find_attribute(it.node, "output_padding") != nullptr || overhang < 0) {
    set_attribute(unpadded.node, ints_attr("output_padding", output_padding));
  }
  const int64_t earlier = (kernel.extent - 1) / kernel.stride;
  unpadded.pad_time(earlier * kernel.stride, std::max<int64_t>(overhang, 0));

  const Sequence padded = with_front(it, delayed(it, *data, data->extra), earlier, padding_of(it));
  Sequence result = windowed(it, padded, {.extent = earlier + 1}, [&](const Value& steps, const Size& /*count*/) {
    return it.run(unpadded.node, {{0, steps}})[0];
  });
  result.rate *= kernel.stride;
  result.lead *= kernel.stride;
  result.extra = (result.extra * kernel.stride) + overhang + added;
  it.give(0, with_end(it, with_front(it, result, -unpadded.before), -unpadded.after));
  return true;
}

}  // namespace scanify::stream
