#pragma once

#include "src/state/states.hpp"
#include "src/stream/ends.hpp"

namespace scanify::stream {

/// Runs a layer or a Scan on a chunk of `data`. The steps that are outside the sequence at these ends leave its states
/// as they are.
Values run_on_steps_inside(StreamedNode& op, const NodeProto& node, const std::vector<NodeState>& states,
                           const Sequence& data, Ends ends, std::map<int, Value> operands);

}  // namespace scanify::stream
