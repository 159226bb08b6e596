#include "src/stream/steps.hpp"

namespace scanify::stream {
namespace {

/// The lead at which the first step of a result comes out together with the last step that its front copies.
int64_t lead_behind_copied_front(const Sequence& sequence, int64_t result_rate) {
  const int64_t last_copied = sequence.pending_front.reflects ? sequence.pending_front.steps : 0;
  return -floor_div(last_copied - sequence.lead, sequence.rate) * result_rate;
}

/// The span of a sequence with a pending front. Each step before its first is read from the step that it copies.
Value span_with_copied_front(StreamedNode& op, const Sequence& sequence, States::Span span) {
  NodeFactory& f = op.f;
  const int64_t before = std::max<int64_t>(span.before, 0);
  const Value steps = op.flow.states.with_history({label_of(op.node)}, sequence, {.before = before});
  const Size chunk = op.lengths.chunk_steps(sequence);
  const Size count = chunk + (span.before - span.dropped);
  const Value places = f.count_to(op.lengths.measured(count)) + f.ints({before - span.before});
  const Value first_step = f.ints({before - sequence.lead}) - (op.flow.position * f.ints({sequence.rate}));
  const Value distances = at_least(first_step - places, f.ints({0}), f);
  const Value sources = places + (sequence.pending_front.reflects ? distances + distances : distances);
  const Value last = op.lengths.measured(chunk + (before - 1));
  const Value copied = f.gather(steps, at_most(sources, last, f), sequence.axis);
  f.scope().remember(copied.name, {f.fact(steps).type, op.lengths.shape_with(sequence, count)});
  return copied;
}

}  // namespace

void require_plain_axis(const Sequence& sequence) {
  if (sequence.is_folded()) fail("it works along an axis that holds both time and a batch");
}

int64_t checked_steps(const Size& number) {
  if (!is_known(number)) fail("how far it reaches along time is not a constant");
  if (number.number() < -kMaxSteps || number.number() > kMaxSteps) fail("it spans more than {} steps", kMaxSteps);
  return number.number();
}

bool has_size(StreamedNode& op, const Sequence& sequence, const Size& size) {
  return size == sequence.whole_size() || op.lengths.make_equal(size.divided_exactly(sequence.size_for(1)),
                                                                sequence.length + sequence.pending_front.steps);
}

std::optional<Sequence> timing_for(StreamedNode& op, const Size& size) {
  const std::optional<Lengths::Line> line = op.lengths.line_of(size);
  if (!line || line->slope.terms().size() != 1 || !line->slope.is_positive()) return std::nullopt;
  const Size::Term slope = line->slope.terms()[0];
  Sequence timing{.rate = checked_steps(slope.coefficient), .outer = product_of(slope.symbols)};
  timing.length = size.divided_exactly(timing.outer);
  if (!op.lengths.formula_of(timing.length)) return std::nullopt;
  timing.lead = checked_steps(op.lengths.extra_steps(timing));
  return timing;
}

Sequence mapped(StreamedNode& op, Sequence sequence, const OnSteps& compute) {
  sequence.chunk = op.f.name_of(compute(op.f.value(sequence.chunk), op.lengths.chunk_steps(sequence)));
  op.lengths.learn_sizes_of(sequence.chunk);  // A history of it cannot be measured on its own result.
  if (sequence.lead > 0) sequence.prefix = op.f.name_of(compute(op.f.folded(sequence.prefix), sequence.lead));
  return sequence;
}

void cut_prefix(StreamedNode& op, Sequence& sequence, int64_t first, int64_t end) {
  if (first >= end) {
    sequence.prefix.clear();
  } else if (end - first < sequence.lead) {
    sequence.prefix = op.f.name_of(op.f.slice(op.f.folded(sequence.prefix), sequence.axis, first, end));
  }
}

Sequence delayed(StreamedNode& op, Sequence sequence, int64_t lead) {
  const int64_t delay = sequence.lead - lead;
  if (delay <= 0) return sequence;
  require_plain_axis(sequence);
  if (!sequence.repeats && op.flow.rings.chunk_steps_if_suited(sequence, {delay})) {
    sequence.chunk = op.flow.rings.read(label_of(op.node), sequence, {delay}).name;
  } else if (!sequence.repeats) {
    sequence.chunk = op.flow.states.with_history({label_of(op.node)}, sequence, {delay, delay}).name;
  }
  cut_prefix(op, sequence, 0, lead);
  sequence.lead = lead;
  return sequence;
}

Sequence without_uncertain_steps(StreamedNode& op, const Sequence& sequence) {
  return delayed(op, sequence, op.lengths.extra_steps(sequence));
}

Sequence windowed(StreamedNode& op, const Sequence& sequence, Framing window, const OnSteps& compute) {
  require_plain_axis(sequence);
  const auto [extent, stride] = window;
  if (checked_steps(extent) < 1 || checked_steps(stride) < 1) fail("its kernel or its stride is empty");
  require_multiple(sequence.rate, stride);
  NodeFactory& f = op.f;
  const int64_t front = sequence.pending_front.steps;
  Sequence result{.axis = sequence.axis,
                  .rate = sequence.rate / stride,
                  .lead = floor_div(sequence.lead + front - extent, stride) + 1,
                  .length = op.lengths.divided(sequence.length + (front - extent), stride) + 1,
                  .is_finite = sequence.is_finite};
  if (front > 0) result.lead = std::min(result.lead, lead_behind_copied_front(sequence, result.rate));

  // The chunk's first window starts this far before it, and its last one ends this far before its end.
  const int64_t history = sequence.lead + front - (result.lead * stride);
  const States::Span span{.before = history, .dropped = history + stride - extent};
  const Value steps = front > 0 ? span_with_copied_front(op, sequence, span)
                                : op.flow.states.with_history({label_of(op.node)}, sequence, span);
  result.chunk = f.name_of(compute(steps, op.lengths.chunk_steps(result)));
  if (result.lead > 0) {
    const Value prefix = f.slice(f.folded(sequence.prefix), sequence.axis, 0, sequence.lead - span.dropped);
    result.prefix = f.name_of(compute(prefix, result.lead));
  }
  return result;
}

Sequence without_pending_front(StreamedNode& op, const Sequence& sequence) {
  if (sequence.pending_front.steps == 0) return sequence;
  return windowed(op, sequence, {}, [](const Value& steps, const Size& /*count*/) { return steps; });
}

Sequence repeated(StreamedNode& op, const Value& step, Sequence like) {
  like.repeats = true;
  like.prefix.clear();
  return mapped(op, like, [&](const Value& /*data*/, const Size& steps) {
    Sizes shape(std::max(op.f.fact(step).rank(), like.axis + 1), 1);
    shape[like.axis] = like.size_for(steps);
    return op.lengths.expanded(step, shape);
  });
}

Value numbers_in_chunk(StreamedNode& op, const Sequence& sequence) {
  NodeFactory& f = op.f;
  const Value first = (op.flow.position * f.ints({sequence.rate})) + f.ints({sequence.lead});
  return first + f.count_to(op.lengths.measured(op.lengths.chunk_steps(sequence)));
}

Sequence step_numbers(StreamedNode& op, Sequence like, int64_t rank) {
  require_plain_axis(like);
  NodeFactory& f = op.f;
  Ints shape(rank, 1);
  shape[like.axis] = -1;
  like.chunk = f.op("Reshape", {numbers_in_chunk(op, like), f.ints(shape)}).name;
  like.prefix = like.lead > 0 ? f.name_of(f.op("Reshape", {f.count_to(f.ints({like.lead})), f.ints(shape)})) : "";
  like.repeats = false;
  return like;
}

Value at_least(const Value& numbers, const Value& least, NodeFactory& f) {
  return f.op("Where", {f.op("Less", {numbers, least}), least, numbers});
}

Value at_most(const Value& numbers, const Value& most, NodeFactory& f) {
  return f.op("Where", {f.op("Greater", {numbers, most}), most, numbers});
}

}  // namespace scanify::stream
