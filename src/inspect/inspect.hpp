// Tells what a model is, and what to type next. It tries conversions as any caller of the API would, so the pipeline
// knows nothing of it.

#pragma once

#include "onnx_rewrite/model.hpp"
#include "scanify/scanify.hpp"
#include "src/common.hpp"

namespace scanify::inspection {

Report report_on(const Model& model, int64_t bytes, const InspectOptions& options);

/// Ends a refusal of --stream with the flags for the model's real time axis. It is empty if `options` name that one.
std::string advice_on_time(const Model& model, const Options& options);

/// Ends a refusal of --sequence with a --set for each input that picks a branch, and has none.
std::string advice_on_branches(const Model& model, const Options& options);

}  // namespace scanify::inspection
