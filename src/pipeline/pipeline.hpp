#pragma once

#include "onnx_rewrite/model.hpp"
#include "scanify/options.hpp"
#include "src/report/builder.hpp"
#include "src/scan/int8/seen_rows.hpp"
#include "src/verify/verify.hpp"

namespace scanify {

struct ConvertedModel {
  Model model;
  /// For verifying a model that was simplified or respelled: as it was before, with each layer's outputs still in it.
  std::optional<Model> with_layers;
  /// For verifying a streamed model: how many steps of its inputs it looks back or cuts off.
  int64_t reach = 0;
  /// For measuring the layers of a streamed model that was calibrated.
  std::optional<StreamedLayers> streamed_layers;
};

/// The converted model, checked. Fails if a node is refused. 8-bit weights are rounded for `seen_rows`, if it is given.
ConvertedModel converted(const Model& original, const Options& options, ReportBuilder& report,
                         const SeenRowsByMatrix* seen_rows = nullptr);

/// Fills in the report as a conversion with `loops` would.
void inspect_nodes(Model model, ReportBuilder& report);

}  // namespace scanify
