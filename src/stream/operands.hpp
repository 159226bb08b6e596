// Bringing the operands of a node to the same steps.
#pragma once

#include "src/stream/steps.hpp"

namespace scanify::stream {

/// The operands that run along time, by their places. All have one timing.
using Sequences = std::map<int, Sequence>;

/// `axes` has the axis along which each operand runs, if it does. Operands that are ahead of the others are delayed.
/// A steady one of size 1 there is left out. One of the frozen length is continued.
Sequences in_step(Visit& it, const std::vector<std::optional<int64_t>>& axes);

/// A steady operand that has the frozen length, as a sequence with the timing and the axis of `like`. Fails unless its
/// steps are all equal, or count.
Sequence continued(Visit& it, int operand, const Sequence& like);

std::map<int, Value> pieces_of(Visit& it, const Sequences& operands);
std::map<int, Value> pasts_of(Visit& it, const Sequences& operands);

/// The whole number by which all elements grow from each place on the axis to the next, if there is one.
std::optional<int64_t> growth_along(const Tensor& tensor, int64_t axis);

}  // namespace scanify::stream
