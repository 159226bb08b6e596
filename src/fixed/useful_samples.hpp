#pragma once

#include "src/calibrate/sample_calls.hpp"

namespace scanify::fixed {

/// Fails, and names the file, on samples that cannot tell the ranges: those that are not finite, are silent, or are too
/// few. One call takes `steps` steps of time.
void require_useful_samples(const SampleCalls& calls, int64_t steps);

}  // namespace scanify::fixed
