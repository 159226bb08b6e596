// Adding steps to a sequence at its ends, and dropping them. A stream cannot wait there, so the steps outside the
// sequence are overwritten, and become the new ones.
#pragma once

#include "src/stream/steps.hpp"

namespace scanify::stream {

/// The sequence with `filler`, which broadcasts to one step, in the steps outside it at these ends. For the end it is
/// delayed, if need be, until no step is uncertain.
Sequence filled(StreamedNode& op, Sequence sequence, Ends ends, const Value& filler);

/// Counts `count` more steps at the end, which the chunks must hold already.
void extend(StreamedNode& op, Sequence& sequence, const Size& count);

/// Puts `before` steps of `filler` in front, and `after` at the end. A negative count drops steps. `after` may depend
/// on the remainder of the length.
Sequence padded(StreamedNode& op, Sequence sequence, int64_t before, const Size& after, const Value& filler = {});

/// Put steps that differ from each other in front, or at the end. `steps` has as many along the sequence's axis.
Sequence with_front(StreamedNode& op, Sequence sequence, const Value& steps, int64_t count);
Sequence with_end(StreamedNode& op, Sequence sequence, const Value& steps, int64_t count);

/// Pad with copies of the sequence's own steps.
Sequence with_copied_front(StreamedNode& op, const Sequence& sequence, CopiedPadding padding);
Sequence with_copied_end(StreamedNode& op, Sequence sequence, const Size& count, bool reflects);

/// Steps `start` up to `end`, as the first call computes them. It is absent if they are not all in the first chunk.
Value steps_of_first_chunk(StreamedNode& op, const Sequence& sequence, int64_t start, int64_t end);

/// The steps of the chunk that are not outside the sequence follow each other. Both fields are lists of one.
struct StepsInside {
  Value first;
  Value count;
};
/// `ends` must include the start if that is open.
StepsInside steps_inside(StreamedNode& op, const Sequence& sequence, Ends ends);

}  // namespace scanify::stream
