#pragma once

#include "scanify/report.hpp"
#include "src/verify/run.hpp"

namespace scanify {

/// One run of a comparison: what the second model is fed, and what the original gave, in the second model's order.
struct Sample {
  std::vector<TensorProto> inputs;
  std::vector<TensorProto> outputs;
};

/// It stops at an output that is no single tensor of numbers, since the later ones would get wrong numbers.
Sample sample_of(const Run& run, const GraphProto& second);

/// Fails unless the samples could be written there.
void check_sample_folder(const std::filesystem::path& folder);

/// Writes test_data_set_N/input_K.pb and output_K.pb, as ONNX's own test data has them. Adds the folder to the report's
/// files, and warns of the files from before that it has not replaced.
void save_samples(const std::vector<Sample>& samples, const std::filesystem::path& folder, Report& report);

}  // namespace scanify
