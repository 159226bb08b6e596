// One rule for each kind of operator that works along time. Each returns false if this node does not, and fails with
// the reason if it does in a way that cannot be streamed.
#pragma once

#include "onnx_rewrite/declined.hpp"
#include "src/stream/operands.hpp"

namespace scanify::stream {

/// For a node that computes each step by itself, which is what is left when no other rule applies.
void stepwise(Visit& it);

// edges.cpp: adding steps at either end.
bool pad(Visit& it);
bool concat(Visit& it);

// slices.cpp: dropping steps, or picking some at one end.
bool slice(Visit& it);
bool split(Visit& it);
bool gather_one_step(Visit& it);
/// Steps `start` up to `end`. Only the first call computes them right.
OrDeclined<Value> first_steps(Visit& it, const Sequence& sequence, int64_t start, int64_t end);

// frames.cpp
bool gather(Visit& it);
bool short_time_fourier_transform(Visit& it);

// kernels.cpp
bool convolution_or_pool(Visit& it);
bool transposed_convolution(Visit& it);

// reshapes.cpp and resize.cpp
bool reshape(Visit& it);
bool resize(Visit& it);
bool shuffle_blocks(Visit& it);

// scatter.cpp
bool scatter(Visit& it);

// recurrences.cpp
bool recurrent_layer(Visit& it);
bool scan(Visit& it);

// totals.cpp
bool running_sum(Visit& it);
bool total(Visit& it);

// sizes.cpp: the length, and what is made from it.
bool shape_or_size(Visit& it);
bool divided_length(Visit& it);
bool range(Visit& it);
bool broadcast(Visit& it);
/// For a node that reads no sequence, and some value of the sequence so far. Returns false if it can stay as it is.
bool from_values_so_far(Visit& it);

}  // namespace scanify::stream
