#pragma once

#include "src/pipeline/pipeline.hpp"
#include "src/scan/int8/seen_rows.hpp"

namespace scanify {

struct Calibration {
  SeenRowsByMatrix rows;
  std::vector<std::string> warnings;
};

/// Runs the model on the samples, and records what each 8-bit matrix is multiplied by. `nearest` and `report` come from
/// its conversion without them.
Calibration calibrate(const Model& original, Model nearest, const Report& report, const Options& options);

/// The options that give the same weights 8 bits, in a model that ONNX Runtime runs on the original's inputs.
Options for_measuring_int8(const Model& original, const Report& report, const Options& options);

}  // namespace scanify
