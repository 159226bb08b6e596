#include "src/stream/steps.hpp"

#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/target/safe_operators.hpp"

namespace scanify::stream {
namespace {

int64_t rank_of(StreamedNode& op, const Sequence& sequence) { return op.f.scope().fact(sequence.chunk).rank(); }

/// Keeps steps `first` up to `end` of the prefix, which may be none.
void cut_prefix(StreamedNode& op, Sequence& sequence, int64_t first, int64_t end) {
  if (first >= end) {
    sequence.prefix.clear();
  } else if (end - first < sequence.lead) {
    sequence.prefix = op.f.name_of(op.f.slice(op.f.folded(sequence.prefix), sequence.axis, first, end));
  }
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

Sequence mapped(StreamedNode& op, Sequence sequence, const OnSteps& compute) {
  sequence.chunk = op.f.name_of(compute(op.f.value(sequence.chunk), op.lengths.chunk_steps(sequence)));
  if (sequence.lead > 0) sequence.prefix = op.f.name_of(compute(op.f.folded(sequence.prefix), sequence.lead));
  return sequence;
}

Sequence delayed(StreamedNode& op, Sequence sequence, int64_t lead) {
  const int64_t delay = sequence.lead - lead;
  if (delay <= 0) return sequence;
  require_plain_axis(sequence);
  if (!sequence.repeats) {
    const Value steps = op.flow.states.with_history(label_of(op.node), sequence, delay);
    sequence.chunk = op.f.slice(steps, sequence.axis, 0, -delay).name;
  }
  cut_prefix(op, sequence, 0, lead);
  sequence.lead = lead;
  return sequence;
}

Sequence aligned_with_input(StreamedNode& op, const Sequence& sequence) {
  if (sequence.lead < sequence.extra) fail("{}", op.flow.look_ahead(sequence, sequence.extra - sequence.lead));
  return delayed(op, sequence, sequence.extra);
}

Sequence with_front(StreamedNode& op, Sequence sequence, int64_t count, const Value& front) {
  if (count == 0) return sequence;
  require_plain_axis(sequence);
  NodeFactory& f = op.f;
  if (count < 0) {
    cut_prefix(op, sequence, -count, sequence.lead);
  } else {
    const Value steps = op.lengths.expanded(front, op.lengths.shape_with(sequence, count));
    const Value prefix = sequence.lead > 0 ? f.concat({steps, f.folded(sequence.prefix)}, sequence.axis) : steps;
    if (sequence.lead < 0) {
      // The stream's first steps, which were none of the whole value, are now those of the front.
      const Value places = f.value(step_numbers(op, {.rate = sequence.rate, .lead = sequence.lead}, 1).chunk);
      const Value is_in_front =
          f.op("And", {f.op("Greater", {places, f.ints({-count - 1})}), f.op("Less", {places, f.ints({0})})});
      const Value picked = f.gather(steps, f.op("Where", {is_in_front, places, f.ints({0})}), sequence.axis);
      sequence.chunk = real_steps_or(op, sequence, picked).name;
    }
    const int64_t length = sequence.lead + count;
    if (length > 0) sequence.prefix = f.name_of(length < count ? f.slice(prefix, sequence.axis, 0, length) : prefix);
    sequence.repeats = false;
  }
  sequence.lead += count;
  sequence.extra += count;
  return sequence;
}

Sequence with_end(StreamedNode& op, Sequence sequence, int64_t count) {
  if (count == 0) return sequence;
  require_plain_axis(sequence);
  if (count > 0) {
    // Steps that were cut off the end must not come back in the place of the new ones.
    sequence = delayed(op, sequence, sequence.extra);
    sequence.repeats = false;
  }
  sequence.extra += count;
  return sequence;
}

Sequence windowed(StreamedNode& op, const Sequence& sequence, Framing window, const OnSteps& compute) {
  require_plain_axis(sequence);
  const auto [extent, stride] = window;
  if (checked_steps(extent) < 1 || checked_steps(stride) < 1) fail("its kernel or its stride is empty");
  require_multiple(sequence.rate, stride);
  NodeFactory& f = op.f;
  const auto windows_in = [&](int64_t steps) { return floor_div(steps - window.extent, window.stride) + 1; };
  Sequence result{.axis = sequence.axis,
                  .rate = sequence.rate / stride,
                  .lead = windows_in(sequence.lead),
                  .extra = windows_in(sequence.extra)};

  // The chunk's first window starts this far before it, and its last one ends this far before its end.
  const int64_t history = sequence.lead - (result.lead * stride);
  const int64_t spare = history + stride - extent;
  Value steps = op.flow.states.with_history(label_of(op.node), sequence, std::max<int64_t>(history, 0));
  if (history < 0 || spare > 0) {
    steps = f.slice(steps, sequence.axis, std::max<int64_t>(-history, 0), spare > 0 ? -spare : kToTheEnd);
  }
  result.chunk = f.name_of(compute(steps, op.lengths.chunk_steps(result)));
  if (result.lead > 0) {
    const Value prefix = f.slice(f.folded(sequence.prefix), sequence.axis, 0, sequence.lead - spare);
    result.prefix = f.name_of(compute(prefix, result.lead));
  }
  return result;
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

Sequence step_numbers(StreamedNode& op, Sequence like, int64_t rank) {
  require_plain_axis(like);
  NodeFactory& f = op.f;
  Ints shape(rank, 1);
  shape[like.axis] = -1;
  const Value first = (op.flow.position * f.ints({like.rate})) + f.ints({like.lead});
  const Value numbers = first + f.count_to(op.lengths.measured(op.lengths.chunk_steps(like)));
  like.chunk = f.op("Reshape", {numbers, f.ints(shape)}).name;
  like.prefix = like.lead > 0 ? f.name_of(f.op("Reshape", {f.count_to(f.ints({like.lead})), f.ints(shape)})) : "";
  like.repeats = false;
  return like;
}

Value is_real_step(StreamedNode& op, const Sequence& sequence, int64_t rank) {
  return op.f.op("Greater", {op.f.value(step_numbers(op, sequence, rank).chunk), op.f.number(Type::int64, -1)});
}

Value real_steps_or(StreamedNode& op, const Sequence& sequence, const Value& filler) {
  Value chunk = op.f.value(sequence.chunk);
  if (sequence.lead >= 0) return chunk;
  const Value masked = for_onnxruntime::where(is_real_step(op, sequence, rank_of(op, sequence)), chunk, filler, op.f);
  op.f.scope().remember(masked.name, op.f.fact(chunk));
  return masked;
}

}  // namespace scanify::stream
