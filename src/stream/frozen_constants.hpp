#pragma once

// An exporter that freezes the length also computes `T // 4` or `1 / T`, and writes only the number. The graph cannot
// show where a number came from, so one that looks like a share of the length is refused.

#include "src/stream/visit.hpp"

namespace scanify::stream {

/// For a Slice that drops or takes `count` steps at one end of a sequence that had `length`, or has that stride.
void refuse_share_of_the_steps(Visit& it, int64_t count, int64_t length);

/// For a node that computes each step. It looks into subgraphs too.
void refuse_frozen_factors(Visit& it);

/// For a node that reads a value of the whole sequence, which had `traced_steps`.
void refuse_frozen_counts(Visit& it, int64_t traced_steps);

/// For a constant that grows evenly along the axis.
void refuse_count_from_the_end(Visit& it, const std::string& name, const Tensor& table, int64_t axis);

}  // namespace scanify::stream
