#pragma once

#include "src/emit/native/recognize.hpp"

namespace scanify::native {

/// False for the padding. It has these directions, and runs in the layer's time rather than in the Scan's steps. Absent
/// if the cell has no mask.
Value is_real_step(const FoundCell& cell, const std::vector<int>& directions, NodeFactory& f);

/// The inputs of the cell's node, in the specification's order. Those that it does not need are absent.
Values operands_of(const FoundCell& cell, const Formulas& formulas, NodeFactory& f);

}  // namespace scanify::native
