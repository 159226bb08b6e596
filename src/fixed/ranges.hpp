#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/fixed/observe.hpp"
#include "src/fixed/repetition.hpp"

namespace scanify::fixed {

struct Ranges {
  RangesByValue by_value;
  double cell_limit = 0;
  double largest_cell = 0;           // This is the largest magnitude on the samples, before it was clipped.
  std::vector<std::string> growing;  // These values will outgrow their ranges in a longer recording.
};

/// An LSTM's cell may count up for ever, while its Tanh sees only the first few. So a cell's range ends at
/// `cell_limit`.
Ranges choose_ranges(Graph& graph, const Observations& observations, const Repetition& repetition, const Format& format,
                     double cell_limit);

}  // namespace scanify::fixed
