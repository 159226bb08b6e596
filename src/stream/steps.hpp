// The few things that can be done to the steps of a sequence. The rules are built from these and from ends.hpp.
#pragma once

#include "src/stream/streamed_node.hpp"

namespace scanify::stream {

/// Computes from some steps of a sequence. `steps` is how many it is to give.
using OnSteps = std::function<Value(const Value& data, const Size& steps)>;

/// Fails if the sequence shares its axis, or if the number is too large to be one of steps.
void require_plain_axis(const Sequence& sequence);
int64_t checked_steps(const Size& number);

/// Whether the sequence's axis has this size. Lengths for which it has not are no longer admitted.
bool has_size(StreamedNode& op, const Sequence& sequence, const Size& size);
/// The timing of a sequence that is made to have this size. All its steps so far are known.
std::optional<Sequence> timing_for(StreamedNode& op, const Size& size);

/// Applies one computation to the chunk and to the prefix. The caller sets what else changes.
Sequence mapped(StreamedNode& op, Sequence sequence, const OnSteps& compute);
/// Keeps steps `first` up to `end` of the prefix, which may be none.
void cut_prefix(StreamedNode& op, Sequence& sequence, int64_t first, int64_t end);

/// Delays the sequence until its lead is at most `lead`.
Sequence delayed(StreamedNode& op, Sequence sequence, int64_t lead);
/// Delays the sequence until the inputs so far tell, for each step of a chunk, whether it is past the end.
Sequence without_uncertain_steps(StreamedNode& op, const Sequence& sequence);

/// Step i of the result is computed from `extent` steps, from step i * stride on.
struct Framing {
  int64_t extent = 1;
  int64_t stride = 1;
};
/// `compute` gets exactly the steps that its windows cover.
Sequence windowed(StreamedNode& op, const Sequence& sequence, Framing window, const OnSteps& compute);
/// Puts the pending front in its place, if there is one.
Sequence without_pending_front(StreamedNode& op, const Sequence& sequence);

/// A sequence with the timing and the axis of `like`, each of whose steps is `step`.
Sequence repeated(StreamedNode& op, const Value& step, Sequence like);
/// The numbers of the steps of `like`, along its axis in a tensor of this rank.
Sequence step_numbers(StreamedNode& op, Sequence like, int64_t rank);
/// The numbers of the chunk's steps, as a list.
Value numbers_in_chunk(StreamedNode& op, const Sequence& sequence);
/// Limits integers to a range. Max and Min take them only from opset 12 on.
Value at_least(const Value& numbers, const Value& least, NodeFactory& f);
Value at_most(const Value& numbers, const Value& most, NodeFactory& f);

}  // namespace scanify::stream
