// Convolutions and pools that slide along time.
#include <algorithm>

#include "onnx_rewrite/operators/window.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

/// The node's kernel along one axis of its data.
struct Kernel : Window {
  Kernel(const StreamedNode& op, int64_t axis)
      : Window(read_window(op.node, axis, op.flow.whole)), span(checked_steps(extent())) {
    checked_steps(stride);
  }

  int64_t span;  // The extent, which is known and within the limit.
};

/// What SAME pads an axis by, at both ends together.
int64_t pads_for_same(StreamedNode& op, int64_t axis) {
  const Kernel kernel(op, axis);
  if (is_op(op.node, "ConvTranspose")) {
    if (kernel.span < kernel.stride || kernel.output_padding != 0) {
      fail("runtimes disagree on its auto_pad; give it pads");
    }
    return kernel.span - kernel.stride;
  }
  if (kernel.dilation > 1) fail("runtimes disagree on auto_pad with dilations; give it pads");
  // The stride divides all of the length but `extra`.
  const Size size = axis == op.sequence(0)->axis ? op.sequence(0)->extra : op.fact(0).dim(axis);
  if (!is_known(size) && kernel.stride > 1) fail("its auto_pad depends on a dynamic dimension; fix that with --dim");
  return std::max<int64_t>(kernel.span - floor_mod(size.if_known().value_or(0) - 1, kernel.stride) - 1, 0);
}

/// The node with explicit pads, from which those along time are taken out.
struct Unpadded {
  Unpadded(StreamedNode& op, const Sequence& sequence)
      : node(op.node), spatial_axes(op.fact(0).rank() - 2), place(sequence.axis - 2) {
    const std::string mode = string_attribute(node, "auto_pad", "NOTSET");
    pads = mode == "NOTSET" ? ints_attribute(node, "pads").value_or(Ints()) : Ints();
    pads.resize(2 * spatial_axes);
    for (int64_t at = 0; at < spatial_axes && pads_to_same(node); ++at) {
      std::tie(pads[at], pads[at + spatial_axes]) = split_same_padding(node, pads_for_same(op, at + 2));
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
  int64_t place;  // Time is this one of the spatial axes.
  Ints pads;
  int64_t before = 0;
  int64_t after = 0;
};

Value padding_of(StreamedNode& op) {
  const Type type = op.fact(0).type;
  if (is_any_op(op.node, {"ConvInteger", "QLinearConv"}) && !input_of(op.node, 2).empty()) return op.steady(2);
  if (!is_op(op.node, "MaxPool") || type == Type::uint8) return op.f.number(type, 0);
  return op.f.number(type, type == Type::int8 ? std::numeric_limits<int8_t>::min() : -kInfinity);
}

/// The first averages were taken with zeros for padding, and should be of the real steps alone.
Sequence without_padding_counted(StreamedNode& op, const Sequence& averages, const Kernel& kernel, int64_t padding) {
  std::vector<double> factors;
  for (int64_t left = padding; left > 0; left -= kernel.stride) {
    const int64_t real_taps = kernel.taps.number() - ceil_div(left, kernel.dilation);
    if (real_taps < 1) fail("it averages nothing but padding");
    factors.push_back(static_cast<double>(kernel.taps.number()) / static_cast<double>(real_taps));
  }
  factors.push_back(1);
  NodeFactory& f = op.f;
  const Value table = f.constant(real_tensor(op.fact(0).type, factors, {std::ssize(factors)}), "factors");
  const Value last = f.ints({std::ssize(factors) - 1});
  const auto corrected = [&](const std::string& steps, const std::string& numbers) {
    const Value place = f.value(numbers);
    const Value is_listed = f.op("And", {f.op("Greater", {place, f.ints({-1})}), f.op("Less", {place, last})});
    return (f.value(steps) * f.gather(table, f.op("Where", {is_listed, place, last}), 0)).name;
  };
  const Sequence numbers = step_numbers(op, averages, op.fact(0).rank());
  Sequence result = averages;
  result.chunk = corrected(averages.chunk, numbers.chunk);
  if (result.lead > 0) result.prefix = corrected(averages.prefix, numbers.prefix);
  return result;
}

const Sequence* sequence_under_kernel(const StreamedNode& op) {
  const Sequence* sequence = op.sequence(0);
  return sequence != nullptr && sequence->axis >= 2 && output_of(op.node, 1).empty() ? sequence : nullptr;
}

}  // namespace

bool convolution_or_pool(StreamedNode& op) {
  const Sequence* data = sequence_under_kernel(op);
  if (data == nullptr) return false;
  const Kernel kernel(op, data->axis);
  require_multiple(data->rate, kernel.stride);
  const Unpadded unpadded(op, *data);
  const Sequence padded = with_end(op, with_front(op, *data, unpadded.before, padding_of(op)), unpadded.after);
  const bool has_partial_window =
      int_attribute(op.node, "ceil_mode", 0) != 0 && (padded.extra - kernel.span) % kernel.stride != 0;
  if (has_partial_window) fail("with ceil_mode, its last window reads past the end of the chunk");

  Sequence result = windowed(op, padded, {kernel.span, kernel.stride}, [&](const Value& steps, const Size& /*count*/) {
    return op.run(unpadded.node, {{0, steps}})[0];
  });
  if (is_op(op.node, "AveragePool") && unpadded.before > 0 && int_attribute(op.node, "count_include_pad", 0) == 0) {
    result = without_padding_counted(op, result, kernel, unpadded.before);
  }
  op.give(0, result);
  return true;
}

/// Each step adds to `extent` steps of the result, from its own on. So the result's next `stride` steps are complete,
/// and they take a few earlier steps too.
bool transposed_convolution(StreamedNode& op) {
  const Sequence* data = sequence_under_kernel(op);
  if (data == nullptr) return false;
  require_plain_axis(*data);
  if (find_attribute(op.node, "output_shape") != nullptr) fail("its output_shape fixes the length; give it pads");
  const Kernel kernel(op, data->axis);
  Unpadded unpadded(op, *data);
  Ints output_padding = ints_attribute(op.node, "output_padding").value_or(Ints());
  output_padding.resize(unpadded.spatial_axes);
  const int64_t overhang = kernel.span - kernel.stride;
  const int64_t added = checked_steps(std::exchange(output_padding[unpadded.place], std::max<int64_t>(-overhang, 0)));
  if (find_attribute(op.node, "output_padding") != nullptr || overhang < 0) {
    set_attribute(unpadded.node, ints_attr("output_padding", output_padding));
  }
  const int64_t earlier = (kernel.span - 1) / kernel.stride;
  unpadded.pad_time(earlier * kernel.stride, std::max<int64_t>(overhang, 0));

  const Sequence padded = with_front(op, delayed(op, *data, data->extra), earlier, padding_of(op));
  Sequence result = windowed(op, padded, {.extent = earlier + 1}, [&](const Value& steps, const Size& /*count*/) {
    return op.run(unpadded.node, {{0, steps}})[0];
  });
  result.rate *= kernel.stride;
  result.lead *= kernel.stride;
  result.extra = (result.extra * kernel.stride) + overhang + added;
  op.give(0, with_end(op, with_front(op, result, -unpadded.before), -unpadded.after));
  return true;
}

}  // namespace scanify::stream
