#pragma once

#include "scanify/report.hpp"
#include "src/verify/allowance.hpp"
#include "src/verify/run.hpp"
#include "src/verify/taps.hpp"

namespace scanify {

struct LayerComparison {
  Model expected;
  Model actual;
  std::vector<LayerValue> values;
  Optimization optimization;
  const Arithmetic& arithmetic;
  bool judges;  // Or only measures.
};

/// Compares the layers' own outputs, since what follows a layer may hide its errors. The original is fed the second
/// model's values after each layer, so a layer's figure is its own error, and not that of the layers before it.
/// Adds the layers that the runs reach to `result`, and fills in each run's `with_layers_replaced`.
void compare_layers(LayerComparison models, std::vector<Run>& runs, Verification& result);

}  // namespace scanify
