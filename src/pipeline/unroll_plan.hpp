#pragma once

#include "src/pipeline/job.hpp"

namespace scanify {

/// The number of steps of each layer and Scan, if value_info is right. A wrong one makes the unrolled model fail
/// loudly, which does not hold for any other declared size.
using DeclaredLengths = std::map<NodeAddress, int64_t>;

/// Also refuses nested Scans that would pass the limit on nodes. The inner ones are unrolled first, so the Unroller
/// would meet it only after most of the work.
DeclaredLengths plan_unrolling(Job& job);

}  // namespace scanify
