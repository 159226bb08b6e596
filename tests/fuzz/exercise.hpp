// What each fuzzer does with its bytes. A refusal is fine. Any other exception, and a fault that the product owns up
// to, such as a result that fails ONNX's checker, is a finding.
#pragma once

#include <string>

namespace scanify {

/// Converts the model in every form.
void exercise_model(const std::string& bytes);
/// Fits a model of many operators to this target file.
void exercise_target(const std::string& text);
/// Converts as this command line asks, which names a model of test_models/ or else gets one with inputs of many types.
void exercise_flags(const std::string& line);
/// Reads the file as the samples of each of those inputs, and calibrates and verifies on it if it fits the layer's.
void exercise_samples(const std::string& bytes);

}  // namespace scanify
