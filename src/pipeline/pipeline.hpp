#pragma once

#include "onnx_rewrite/model.hpp"
#include "scanify/options.hpp"
#include "src/report/builder.hpp"

namespace scanify {

/// The converted model, checked. Fails if a node is refused.
Model converted(const Model& original, const Options& options, ReportBuilder& report);

/// Fills in the report as a conversion with `loops` would.
void inspect_nodes(Model model, ReportBuilder& report);

}  // namespace scanify
