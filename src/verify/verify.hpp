#pragma once

#include "onnx_rewrite/model.hpp"
#include "scanify/options.hpp"
#include "scanify/report.hpp"
#include "src/common.hpp"
#include "src/verify/saved_samples.hpp"

namespace scanify {

/// A streamed model with the layers' own outputs among its outputs, so that the report tells how their pieces join.
struct StreamedLayers {
  Model model;
  Report report;
};

/// How one model was made from another.
struct ConversionDetails {
  const Report& report;
  /// The same conversion without int8, whose error could hide what looks across the cut between two pieces.
  std::optional<Model> unquantized;
  /// The second model before a pass removed its layers' outputs, if one may have.
  std::optional<Model> with_layers;
  /// If given, gets each run that was compared.
  SavedSamples* samples = nullptr;
  /// For a streamed model, how many steps it looks back or cuts off.
  int64_t reach = 0;
  /// For a streamed model, if its layers are to be measured.
  std::optional<StreamedLayers> streamed_layers;
};

/// Runs both on the same inputs. `conversion` is null for any two models. Fails only on options that do not fit.
Verification compare_models(Model expected, Model actual, const CompareOptions& options,
                            const ConversionDetails* conversion);

}  // namespace scanify
