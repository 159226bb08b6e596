#pragma once

#include "src/fixed/noise.hpp"

namespace scanify::fixed {

/// Chooses the ranges with the cells of LSTMs clipped narrowly, unless the samples show that they must count further.
Ranges ranges_with_clipped_cells(Graph& graph, const Observations& observations, const Repetition& repetition,
                                 const NoiseSetup& noise);

}  // namespace scanify::fixed
