// One rule for each kind of operator that works along time. Each returns false if this node does not, and fails with
// the reason if it does in a way that cannot be streamed.
#pragma once

#include "onnx_rewrite/declined.hpp"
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
/// Steps `start` up to `end`. Only the first call computes them right.
OrDeclined<Value> first_steps(StreamedNode& op, const Sequence& sequence, int64_t start, int64_t end);

// frames.cpp
bool gather(StreamedNode& op);
bool short_time_fourier_transform(StreamedNode& op);

// kernels.cpp
bool convolution_or_pool(StreamedNode& op);
bool transposed_convolution(StreamedNode& op);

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

}  // namespace scanify::stream
