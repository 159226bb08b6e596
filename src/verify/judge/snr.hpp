// The verdict on a quantized model. A few of its elements are always far off, so it goes by the noise in all of them.

#pragma once

#include "onnx_rewrite/graph/walk.hpp"
#include "scanify/report.hpp"
#include "src/common.hpp"

namespace scanify {

/// The figure that the limit applies to, in decibels. It is infinite for an output that is equal.
double judged_snr_db(const OutputReport& output);

/// Fails each output that is under the limit. `states` are left out if there is another output, since a state may be
/// far off and do no harm.
void judge_by_snr(Verification& result, double limit_db, const NameSet& states);

/// The output with the lowest figure of those that failed. It is null if none is under the limit.
const OutputReport* noisiest_failure(const Verification& result);

}  // namespace scanify
