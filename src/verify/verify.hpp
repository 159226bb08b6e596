#pragma once

#include "onnx_rewrite/model.hpp"
#include "scanify/options.hpp"
#include "scanify/report.hpp"
#include "src/common.hpp"

namespace scanify {

/// Runs both on the same inputs. `states` are those that only `actual` exposes. Fails only on options that do not fit.
Verification compare_models(Model expected, Model actual, const CompareOptions& options,
                            const std::vector<StateReport>& states);

}  // namespace scanify
