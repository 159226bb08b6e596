// Compares two models in ONNX Runtime. inputs/ makes inputs that fit both, run/ makes both run on them, and judge/
// decides whether the results agree.

#pragma once

#include "scanify/options.hpp"
#include "src/verify/conversion_details.hpp"

namespace scanify {

/// Runs both models on the same inputs. `conversion` is null for any two models. Fails only on options that do not fit.
Verification compare_models(Model expected, Model actual, const CompareOptions& options,
                            const ConversionDetails* conversion);

/// For a model with exposed states, which may also be fed in chunks: records in `result` whether those give what the
/// whole gives. A difference is no failure of the conversion, since other nodes may look across a cut. If
/// `is_reach_known` is false, chunks that agree prove nothing.
void check_chunks_of_exposed(const Model& original, Model exposed, CompareOptions options,
                             const ConversionDetails& conversion, bool is_reach_known, Verification& result);

}  // namespace scanify
