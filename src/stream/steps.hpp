// The few things that can be done to a sequence along time. The rules are built from them.
#pragma once

#include "src/stream/visit.hpp"

namespace scanify::stream {

/// Computes from some steps of a sequence. `steps` is how many it is to give.
using OnSteps = std::function<Value(const Value& data, const Size& steps)>;

/// Fails if the sequence shares its axis, or if the number is too large to be one of steps.
void require_plain_axis(const Sequence& sequence);
int64_t checked_steps(const Size& number);

/// Applies one computation to the piece and to the past. The caller sets what else changes.
Sequence mapped(Visit& it, Sequence sequence, const OnSteps& compute);

/// With a lead of at most `lead`.
Sequence delayed(Visit& it, Sequence sequence, int64_t lead);
/// With pieces that end where the sequence so far ends. Fails if they stop short of that.
Sequence up_to_date(Visit& it, const Sequence& sequence);

/// After `count` more steps, to which `front` broadcasts. A negative count drops steps.
Sequence with_front(Visit& it, Sequence sequence, int64_t count, const Value& front = {});
/// Before `count` more steps, which no piece ever reaches. A negative count drops steps.
Sequence with_end(Visit& it, Sequence sequence, int64_t count);

/// Step i of the result is computed from `extent` steps, from step i * stride on.
struct Window {
  int64_t extent = 1;
  int64_t stride = 1;
};
/// `compute` gets exactly the steps that its windows cover.
Sequence windowed(Visit& it, const Sequence& sequence, Window window, const OnSteps& compute);

/// A sequence with the timing and the axis of `like`, each of whose steps is `step`.
Sequence repeated(Visit& it, const Value& step, Sequence like);
/// The numbers of the steps of `like`, along its axis in a tensor of this rank.
Sequence step_numbers(Visit& it, Sequence like, int64_t rank);
/// Whether each step of the piece is one of the whole value.
Value is_real_step(Visit& it, const Sequence& sequence, int64_t rank);
/// The piece, with `filler` for the steps that are not.
Value real_steps_or(Visit& it, const Sequence& sequence, const Value& filler);

}  // namespace scanify::stream
