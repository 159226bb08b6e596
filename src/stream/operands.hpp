// Bringing the operands of a node to the same steps.
#pragma once

#include "src/stream/ends.hpp"

namespace scanify::stream {

/// The operands that run along time, by their places. All have one timing.
using Sequences = std::map<int, Sequence>;

/// `axes` has the axis along which each operand runs, if it does. Operands that are ahead of the others are delayed.
/// A steady one of size 1 there is left out.
Sequences in_step(StreamedNode& op, const std::vector<std::optional<int64_t>>& axes);

/// It is 0 unless the value follows from first steps that the first chunk may not hold.
int64_t units_to_wait_for(const std::string& name, const Flow& flow);

std::map<int, Value> chunks_of(StreamedNode& op, const Sequences& operands);
std::map<int, Value> prefixes_of(StreamedNode& op, const Sequences& operands);

}  // namespace scanify::stream
