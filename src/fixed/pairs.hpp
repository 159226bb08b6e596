#pragma once

#include "src/fixed/weights.hpp"

namespace scanify::fixed {

/// Puts a QuantizeLinear and a DequantizeLinear behind each activation that has a range, and stores the constants as
/// integers behind a DequantizeLinear. A layer or a node with a subgraph keeps its constants as they are.
void add_pairs(Editor& editor, const Format& format, const RangesByValue& ranges, const WeightsByKey& weights);

/// Adds the two nodes that round `value` to the grid, and give it as `result`.
void add_pair(const std::string& value, const std::string& result, const Grid& grid, const Format& format,
              Editor& editor, Nodes& nodes);

}  // namespace scanify::fixed
