// The stage for --quantize w8a16 and w8a8. The method itself is in src/fixed/.

#pragma once

#include "src/fixed/ranges.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {

/// Rewrites the floats so that they lose less to rounding. This comes before the model is fitted to its runtime.
/// Returns which values are copies of each other in unrolled steps.
Renames prepare_for_fixed_integers(Editor& editor, const Destination& destination, Findings& findings);

/// What is kept of the calibration, to explain a result that is too noisy.
struct FixedIntegers {
  Model floats;  // The model just before it got its pairs.
  std::unique_ptr<ModelPair> pair;
  fixed::Format format;
  fixed::RangesByValue ranges;
};

struct FixedIntegersSetup {
  const Plan& plan;
  const EarlierModels& earlier;
  const ConversionDetails& details;
  Renames keys_of_copies;
  std::optional<int64_t> chunk_length;
};

/// Calibrates the model on the samples, and adds the pairs. Fails on a node or on samples that allow none.
FixedIntegers write_in_fixed_integers(Editor& editor, const fixed::Format& format, const FixedIntegersSetup& setup,
                                      Findings& findings);

/// Ends the failure of a result that is under the limit with its cause, and with the flags that may help.
void explain_noise(const std::optional<FixedIntegers>& integers, const Model& original, const Plan& plan,
                   Verification& verification);

}  // namespace scanify
