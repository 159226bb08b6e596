#pragma once

#include "onnx_rewrite/model.hpp"
#include "scanify/options.hpp"
#include "scanify/report.hpp"
#include "src/common.hpp"

namespace scanify {

/// Runs both on the same inputs. `conversion` is the report on how `actual` was made from `expected`, or null. Fails
/// only on options that do not fit.
Verification compare_models(Model expected, Model actual, const CompareOptions& options, const Report* conversion);

}  // namespace scanify
