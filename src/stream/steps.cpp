#include "src/stream/steps.hpp"

#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/target/onnxruntime/operators.hpp"

namespace scanify::stream {
namespace {

int64_t rank_of(Visit& it, const Sequence& sequence) { return it.f.scope().fact(sequence.piece).rank(); }

/// Keeps steps `first` up to `end` of the past, which may be none.
void cut_past(Visit& it, Sequence& sequence, int64_t first, int64_t end) {
  if (first >= end) {
    sequence.past.clear();
  } else if (end - first < sequence.lead) {
    sequence.past = it.f.name_of(it.f.slice(it.f.folded(sequence.past), sequence.axis, first, end));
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

Sequence mapped(Visit& it, Sequence sequence, const OnSteps& compute) {
  sequence.piece = it.f.name_of(compute(it.f.value(sequence.piece), it.lengths.piece_steps(sequence)));
  if (sequence.lead > 0) sequence.past = it.f.name_of(compute(it.f.folded(sequence.past), sequence.lead));
  return sequence;
}

Sequence delayed(Visit& it, Sequence sequence, int64_t lead) {
  const int64_t delay = sequence.lead - lead;
  if (delay <= 0) return sequence;
  require_plain_axis(sequence);
  if (!sequence.repeats) {
    const Value steps = it.flow.states.with_history(label_of(it.node), sequence, delay);
    sequence.piece = it.f.slice(steps, sequence.axis, 0, -delay).name;
  }
  cut_past(it, sequence, 0, lead);
  sequence.lead = lead;
  return sequence;
}

Sequence up_to_date(Visit& it, const Sequence& sequence) {
  if (sequence.lead < sequence.extra) fail("{}", it.flow.look_ahead(sequence, sequence.extra - sequence.lead));
  return delayed(it, sequence, sequence.extra);
}

Sequence with_front(Visit& it, Sequence sequence, int64_t count, const Value& front) {
  if (count == 0) return sequence;
  require_plain_axis(sequence);
  NodeFactory& f = it.f;
  if (count < 0) {
    cut_past(it, sequence, -count, sequence.lead);
  } else {
    const Value steps = it.lengths.expanded(front, it.lengths.shape_with(sequence, count));
    const Value past = sequence.lead > 0 ? f.concat({steps, f.folded(sequence.past)}, sequence.axis) : steps;
    if (sequence.lead < 0) {
      // The stream's first steps, which were none of the whole value, are now those of the front.
      const Value places = f.value(step_numbers(it, {.rate = sequence.rate, .lead = sequence.lead}, 1).piece);
      const Value is_in_front =
          f.op("And", {f.op("Greater", {places, f.ints({-count - 1})}), f.op("Less", {places, f.ints({0})})});
      const Value picked = f.gather(steps, f.op("Where", {is_in_front, places, f.ints({0})}), sequence.axis);
      sequence.piece = real_steps_or(it, sequence, picked).name;
    }
    const int64_t length = sequence.lead + count;
    if (length > 0) sequence.past = f.name_of(length < count ? f.slice(past, sequence.axis, 0, length) : past);
    sequence.repeats = false;
  }
  sequence.lead += count;
  sequence.extra += count;
  return sequence;
}

Sequence with_end(Visit& it, Sequence sequence, int64_t count) {
  if (count == 0) return sequence;
  require_plain_axis(sequence);
  if (count > 0) {
    // Steps that were cut off the end must not come back in the place of the new ones.
    sequence = delayed(it, sequence, sequence.extra);
    sequence.repeats = false;
  }
  sequence.extra += count;
  return sequence;
}

Sequence windowed(Visit& it, const Sequence& sequence, Window window, const OnSteps& compute) {
  require_plain_axis(sequence);
  const auto [extent, stride] = window;
  if (checked_steps(extent) < 1 || checked_steps(stride) < 1) fail("its kernel or its stride is empty");
  require_multiple(sequence.rate, stride);
  NodeFactory& f = it.f;
  const auto windows_in = [&](int64_t steps) { return floor_div(steps - window.extent, window.stride) + 1; };
  Sequence result{.axis = sequence.axis,
                  .rate = sequence.rate / stride,
                  .lead = windows_in(sequence.lead),
                  .extra = windows_in(sequence.extra)};

  // The piece's first window starts this far before it, and its last one ends this far before its end.
  const int64_t history = sequence.lead - (result.lead * stride);
  const int64_t spare = history + stride - extent;
  Value steps = it.flow.states.with_history(label_of(it.node), sequence, std::max<int64_t>(history, 0));
  if (history < 0 || spare > 0) {
    steps = f.slice(steps, sequence.axis, std::max<int64_t>(-history, 0), spare > 0 ? -spare : kToTheEnd);
  }
  result.piece = f.name_of(compute(steps, it.lengths.piece_steps(result)));
  if (result.lead > 0) {
    const Value past = f.slice(f.folded(sequence.past), sequence.axis, 0, sequence.lead - spare);
    result.past = f.name_of(compute(past, result.lead));
  }
  return result;
}

Sequence repeated(Visit& it, const Value& step, Sequence like) {
  like.repeats = true;
  like.past.clear();
  return mapped(it, like, [&](const Value& /*data*/, const Size& steps) {
    Sizes shape(std::max(it.f.fact(step).rank(), like.axis + 1), 1);
    shape[like.axis] = like.size_for(steps);
    return it.lengths.expanded(step, shape);
  });
}

Sequence step_numbers(Visit& it, Sequence like, int64_t rank) {
  require_plain_axis(like);
  NodeFactory& f = it.f;
  Ints shape(rank, 1);
  shape[like.axis] = -1;
  const Value first = (it.flow.position * f.ints({like.rate})) + f.ints({like.lead});
  const Value numbers = first + f.count_to(it.lengths.measured(it.lengths.piece_steps(like)));
  like.piece = f.op("Reshape", {numbers, f.ints(shape)}).name;
  like.past = like.lead > 0 ? f.name_of(f.op("Reshape", {f.count_to(f.ints({like.lead})), f.ints(shape)})) : "";
  like.repeats = false;
  return like;
}

Value is_real_step(Visit& it, const Sequence& sequence, int64_t rank) {
  return it.f.op("Greater", {it.f.value(step_numbers(it, sequence, rank).piece), it.f.number(Type::int64, -1)});
}

Value real_steps_or(Visit& it, const Sequence& sequence, const Value& filler) {
  Value piece = it.f.value(sequence.piece);
  if (sequence.lead >= 0) return piece;
  const Value masked = for_onnxruntime::where(is_real_step(it, sequence, rank_of(it, sequence)), piece, filler, it.f);
  it.f.scope().remember(masked.name, it.f.fact(piece));
  return masked;
}

}  // namespace scanify::stream
