#include "src/stream/rules/kernel.hpp"

#include <algorithm>

#include "src/advice/flags.hpp"

namespace scanify::stream {
namespace {

/// What SAME pads an axis by, before and after the data.
std::pair<int64_t, int64_t> pads_for_same(StreamedNode& op, int64_t axis) {
  const Kernel kernel(op, axis);
  if (is_op(op.node, "ConvTranspose")) {
    if (kernel.span < kernel.stride || kernel.output_padding != 0) {
      fail("runtimes disagree on its auto_pad; give it pads");
    }
    return split_same_padding(op.node, kernel.span - kernel.stride);
  }
  if (kernel.dilation > 1 && !is_op(op.node, "Conv")) {
    fail("runtimes disagree on auto_pad with dilations; give it pads");
  }
  const auto pads_at = [&](int64_t size) {
    return split_same_padding(op.node, std::max<int64_t>(kernel.span - floor_mod(size - 1, kernel.stride) - 1, 0));
  };
  const Size size = op.fact(0).dim(axis);
  if (kernel.stride == 1 || is_known(size)) return pads_at(size.if_known().value_or(0));
  if (axis != op.sequence(0)->axis) {
    fail("its auto_pad depends on a dynamic dimension; fix that with {}", flags_to_fix(size, op.flow.whole));
  }

  // The padding in front must not depend on the length. The most that any length has at the end adds no window.
  require_plain_axis(*op.sequence(0));
  op.lengths.make_constant(size, [&](int64_t steps) { return pads_at(steps).first; });
  std::pair<int64_t, int64_t> most;
  for (const auto& [input_length, steps] : op.lengths.admitted_values(size)) most = std::max(most, pads_at(steps));
  return most;
}

}  // namespace

Kernel::Kernel(const StreamedNode& op, int64_t axis)
    : Window(read_window(op.node, axis, op.flow.whole)), span(checked_steps(extent())) {
  checked_steps(stride);
}

Unpadded::Unpadded(StreamedNode& op, const Sequence& sequence)
    : node(op.node), spatial_axes(op.fact(0).rank() - 2), place(sequence.axis - 2) {
  const std::string mode = string_attribute(node, "auto_pad", "NOTSET");
  pads = mode == "NOTSET" ? ints_attribute(node, "pads").value_or(Ints()) : Ints();
  pads.resize(2 * spatial_axes);
  for (int64_t at = 0; at < spatial_axes && pads_to_same(node); ++at) {
    std::tie(pads[at], pads[at + spatial_axes]) = pads_for_same(op, at + 2);
  }
  before = checked_steps(pads[place]);
  after = checked_steps(pads[place + spatial_axes]);
  if (before < 0 || after < 0) fail("its pads are negative");
  remove_attribute(node, "auto_pad");
  pad_time(0, 0);
}

void Unpadded::pad_time(int64_t front, int64_t end) {
  pads[place] = front;
  pads[place + spatial_axes] = end;
  set_attribute(node, ints_attr("pads", pads));
}

const Sequence* sequence_under_kernel(const StreamedNode& op) {
  const Sequence* sequence = op.sequence(0);
  return sequence != nullptr && sequence->axis >= 2 && output_of(op.node, 1).empty() ? sequence : nullptr;
}

}  // namespace scanify::stream
