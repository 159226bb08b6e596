// The few things that can be done to a sequence along time. The rules are built from them.
#pragma once

#include "src/stream/streamed_node.hpp"

namespace scanify::stream {

/// Computes from some steps of a sequence. `steps` is how many it is to give.
using OnSteps = std::function<Value(const Value& data, const Size& steps)>;

/// Fails if the sequence shares its axis, or if the number is too large to be one of steps.
void require_plain_axis(const Sequence& sequence);
int64_t checked_steps(const Size& number);

/// Applies one computation to the chunk and to the prefix. The caller sets what else changes.
Sequence mapped(StreamedNode& op, Sequence sequence, const OnSteps& compute);

/// Delays the sequence until its lead is at most `lead`.
Sequence delayed(StreamedNode& op, Sequence sequence, int64_t lead);
/// Delays the sequence so that its chunks end where the sequence so far ends. Fails if they stop short of that.
Sequence aligned_with_input(StreamedNode& op, const Sequence& sequence);

/// Puts `count` more steps in front, to which `front` broadcasts. A negative count drops steps.
Sequence with_front(StreamedNode& op, Sequence sequence, int64_t count, const Value& front = {});
/// Puts `count` more steps at the end, which no chunk ever reaches. A negative count drops steps.
Sequence with_end(StreamedNode& op, Sequence sequence, int64_t count);

/// Step i of the result is computed from `extent` steps, from step i * stride on.
struct Framing {
  int64_t extent = 1;
  int64_t stride = 1;
};
/// `compute` gets exactly the steps that its windows cover.
Sequence windowed(StreamedNode& op, const Sequence& sequence, Framing window, const OnSteps& compute);

/// A sequence with the timing and the axis of `like`, each of whose steps is `step`.
Sequence repeated(StreamedNode& op, const Value& step, Sequence like);
/// The numbers of the steps of `like`, along its axis in a tensor of this rank.
Sequence step_numbers(StreamedNode& op, Sequence like, int64_t rank);
/// Whether each step of the chunk is one of the whole value.
Value is_real_step(StreamedNode& op, const Sequence& sequence, int64_t rank);
/// The chunk, with `filler` for the steps that are not.
Value real_steps_or(StreamedNode& op, const Sequence& sequence, const Value& filler);

}  // namespace scanify::stream
