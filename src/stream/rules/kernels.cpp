// Convolutions and pools that slide along time.
#include <algorithm>

#include "src/stream/rules/kernel.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

Value padding_of(StreamedNode& op) {
  const Type type = op.fact(0).type;
  if (is_any_op(op.node, {"ConvInteger", "QLinearConv"}) && !input_of(op.node, 2).empty()) return op.steady(2);
  if (!is_op(op.node, "MaxPool") || type == Type::uint8) return op.f.number(type, 0);
  return op.f.number(type, type == Type::int8 ? std::numeric_limits<int8_t>::min() : -kInfinity);
}

/// With ceil_mode a last window may reach this far past the padding, if it starts before the sequence ends.
int64_t reach_past_padding(StreamedNode& op, const Kernel& kernel, const Unpadded& unpadded) {
  if (int_attribute(op.node, "ceil_mode", 0) == 0 || pads_to_same(op.node)) return 0;
  const Size room = op.sequence(0)->whole_size() + (unpadded.before + unpadded.after - kernel.span);
  const auto leaves_steps = [&](const auto& each) { return each.second % kernel.stride != 0; };
  if (std::ranges::none_of(op.lengths.admitted_values(room), leaves_steps)) return 0;
  return std::clamp<int64_t>(kernel.span - 1 - unpadded.after, 0, kernel.stride - 1);
}

/// The averages were taken with zeros for padding. Each is divided by the share of its window that counts, which is
/// the same average of a sequence of ones.
Sequence divided_by_shares(StreamedNode& op, Sequence averages, Sequence data, const Unpadded& unpadded, int64_t past) {
  NodeFactory& f = op.f;
  const Kernel kernel(op, data.axis);
  const Type type = op.fact(0).type;
  data.axis = 2;
  data.is_finite = true;
  const Sequence ones = repeated(op, f.number(type, 1), data);
  const Sequence counted = padded(op, ones, unpadded.before, unpadded.after + past, f.number(type, 0));

  Attributes window{ints_attr("kernel_shape", {kernel.taps.number()}), ints_attr("strides", {kernel.stride})};
  if (kernel.dilation > 1) window.push_back(ints_attr("dilations", {kernel.dilation}));
  const int64_t later_axes = op.fact(0).rank() - averages.axis - 1;
  // A window outside the sequence has no share, and must stay finite.
  const Value least = f.number(type, 0.5 / static_cast<double>(kernel.taps.number()));
  const Sequence shares =
      windowed(op, counted, {kernel.span, kernel.stride}, [&](const Value& steps, const Size& /*count*/) {
        return with_later_axes(f.op("Max", {f.op("AveragePool", {steps}, window), least}), later_axes, f);
      });
  averages.chunk = (f.value(averages.chunk) / f.value(shares.chunk)).name;
  if (averages.lead > 0) averages.prefix = (f.value(averages.prefix) / f.value(shares.prefix)).name;
  return averages;
}

/// A window that is all padding has the maximum -inf, which no product with a mask would clear. It is raised to 0.
Sequence with_finite_maxima(StreamedNode& op, Sequence maxima, Ends padded_ends) {
  NodeFactory& f = op.f;
  const Type type = op.fact(0).type;
  maxima.is_finite = true;
  const Value inside = op.flow.masks.inside_as(type, maxima, padded_ends);
  if (!inside) return maxima;
  const Value least = f.op("Min", {signed_infinity(f.number(type, 1) - inside, type, f), f.number(type, 0)});
  maxima.chunk = f.op("Max", {f.value(maxima.chunk), least}).name;
  return maxima;
}

/// A dilated Conv over a long history reads only the steps under its taps, from a ring. It gives nothing if that does
/// not pay.
std::optional<Sequence> convolved_from_a_ring(StreamedNode& op, Sequence source, const Kernel& kernel,
                                              Unpadded unpadded) {
  if (!is_op(op.node, "Conv") || kernel.stride > 1 || kernel.dilation == 1 || source.lead >= kernel.span) {
    return std::nullopt;
  }
  Ints delays;
  for (int64_t delay = kernel.span - 1; delay >= 0; delay -= kernel.dilation) delays.push_back(delay);
  const std::optional<int64_t> steps = op.flow.rings.chunk_steps_if_suited(source, delays);
  if (!steps) return std::nullopt;

  Ints dilations = ints_attribute(op.node, "dilations").value_or(Ints());
  dilations.at(unpadded.place) = *steps;
  set_attribute(unpadded.node, ints_attr("dilations", dilations));
  const Value result = op.run(unpadded.node, {{0, op.flow.rings.read(label_of(op.node), source, delays)}})[0];
  source.chunk = result.name;
  source.prefix.clear();
  source.repeats = false;
  source.lead -= kernel.span - 1;
  source.length = source.length - (kernel.span - 1);
  return source;
}

}  // namespace

bool convolution_or_pool(StreamedNode& op) {
  if (sequence_under_kernel(op) == nullptr) return false;
  Sequence data = *op.sequence(0);
  require_plain_axis(data);
  const Kernel kernel(op, data.axis);
  require_multiple(data.rate, kernel.stride);
  const Unpadded unpadded(op, data);
  const int64_t past = reach_past_padding(op, kernel, unpadded);
  const bool counts_padding = !is_op(op.node, "AveragePool") || int_attribute(op.node, "count_include_pad", 0) != 0;
  if (is_op(op.node, "AveragePool") && counts_padding && past > 0) {
    fail("runtimes disagree on what its last window counts; export it without ceil_mode or count_include_pad");
  }
  const bool pads_end = unpadded.after + past > 0 && !op.lengths.ends_with_a_chunk();
  const bool has_shares = !counts_padding && (unpadded.before > 0 || pads_end);
  if (has_shares) data = without_pending_front(op, data);

  const Sequence source = padded(op, data, unpadded.before, unpadded.after + past, padding_of(op));
  if (const std::optional<Sequence> result = convolved_from_a_ring(op, source, kernel, unpadded)) {
    op.give(0, *result);
    return true;
  }
  Sequence result = windowed(op, source, {kernel.span, kernel.stride}, [&](const Value& steps, const Size& /*count*/) {
    return op.run(unpadded.node, {{0, steps}})[0];
  });
  if (is_op(op.node, "MaxPool") && data.is_finite && !result.is_finite && kernel.dilation == 1) {
    result = with_finite_maxima(op, result, {.start = unpadded.before > 0, .end = pads_end});
  }
  op.give(0, has_shares ? divided_by_shares(op, result, data, unpadded, past) : result);
  return true;
}

}  // namespace scanify::stream
