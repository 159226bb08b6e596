#pragma once

#include "src/emit/native/recognize.hpp"

namespace scanify::native {

/// The part with these directions, in the order of the layer's time rather than of the Scan's steps.
Value in_time_order(const Part& part, const FoundCell& cell, const std::vector<int>& directions, NodeFactory& f);

/// The inputs of the cell's node, in the specification's order. Those that it needs not are absent.
Values operands_of(const FoundCell& cell, const Formulas& formulas, NodeFactory& f);

}  // namespace scanify::native
