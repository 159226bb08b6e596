#pragma once

#include "src/fixed/operands.hpp"
#include "src/fixed/ranges.hpp"

namespace scanify::fixed {

struct RoundedWeights {
  Tensor values;              // They are int8, in the shape that is stored.
  std::vector<float> scales;  // Output channel c has the scale at c % scales.size().
};

/// The key is that of a `Product`.
using WeightsByKey = std::unordered_map<std::string, RoundedWeights>;

/// Rounds the weights of all products, for the rows that they were seen to multiply.
WeightsByKey round_weights(Graph& graph, const Format& format, const RangesByValue& ranges,
                           const Observations& observations, const Progress& progress);

}  // namespace scanify::fixed
