// One rule for each kind of operator that works along time. Each returns false if this node does not, and fails with
// the reason if it does in a way that cannot be streamed.
#pragma once

#include "src/stream/operands.hpp"

namespace scanify::stream {

/// Streams a node that computes each step by itself, which is what is left when no other rule applies.
void stepwise(StreamedNode& op);

// edges.cpp: adding steps at either end.
bool pad(StreamedNode& op);
bool concat(StreamedNode& op);

// slices.cpp: dropping steps, or picking some at one end.
bool slice(StreamedNode& op);
bool split(StreamedNode& op);
bool gather_one_step(StreamedNode& op);

// picked_steps.cpp: steps `start` up to `end`, counted from the start or, if they are negative, from the end.
void give_first_steps(StreamedNode& op, const Sequence& sequence, int64_t start, int64_t end, bool keeps_axis);
void give_last_steps(StreamedNode& op, Sequence sequence, int64_t start, int64_t end, bool keeps_axis);

// frames.cpp
bool gather(StreamedNode& op);
/// Whether a Gather cuts its data into frames.
bool takes_frames(StreamedNode& op);
bool short_time_fourier_transform(StreamedNode& op);

// kernels.cpp
bool convolution_or_pool(StreamedNode& op);

// overlap_add.cpp
bool transposed_convolution(StreamedNode& op);
bool columns_to_image(StreamedNode& op);

// reshapes.cpp and resize.cpp
bool reshape(StreamedNode& op);
bool resize(StreamedNode& op);
bool shuffle_blocks(StreamedNode& op);

// scatter.cpp
bool scatter(StreamedNode& op);

// recurrences.cpp
bool recurrent_layer(StreamedNode& op);
bool scan(StreamedNode& op);

// totals.cpp
bool running_sum(StreamedNode& op);
bool total(StreamedNode& op);

// sizes.cpp: the length, and what is made from it.
bool shape_or_size(StreamedNode& op);
bool divided_length(StreamedNode& op);
bool range(StreamedNode& op);
bool broadcast(StreamedNode& op);
/// Streams a node that reads no sequence, but some value of the sequence so far. Returns false if it can stay as it is.
bool from_values_so_far(StreamedNode& op);

// fractions.cpp
/// What a node computes from the length, if that is one number that ONNX's integer arithmetic does not tell: by way of
/// floats, as a Ceil of a quotient is, or with a limit that it never passes.
std::optional<Fraction> computed_fraction(StreamedNode& op);

}  // namespace scanify::stream
