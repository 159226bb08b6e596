// What the report says of a recurrence.
#pragma once

#include "src/import/layer/layer.hpp"
#include "src/pipeline/job.hpp"
#include "src/scan/scan.hpp"
#include "src/scan/state/expose.hpp"

namespace scanify {

void describe(const Layer& layer, Scope& scope, NodeReport& entry);
/// For a Loop, or a Scan that the model had. Its sizes are those of the last axis.
void describe(const Scan& scan, Scope& outer, NodeReport& entry);
/// `label` is that of the node whose state it is.
StateReport describe(const ExposedState& state, const std::string& label);

/// Of what the user may not expect from converting the layer.
void warn_about(const Layer& layer, const Site& site, Job& job);
/// For `report_on_scans`. The layer's entry must be the last one.
void note_if_kernel_is_faster(const Layer& layer, const Site& site, Job& job);

}  // namespace scanify
