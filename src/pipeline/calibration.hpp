#pragma once

#include "src/pipeline/pipeline.hpp"

namespace scanify {

/// As `converted`. If there are samples, the 8-bit weights are rounded for them.
ConvertedModel converted_and_calibrated(const Model& original, const Options& options, ReportBuilder& report);

}  // namespace scanify
