#pragma once

#include "src/pipeline/findings.hpp"

namespace scanify {

class SavedSamples;

/// Runs the stages, and returns the model that they make. If it is verified, `findings` has the verdict, and `samples`
/// gets the runs unless it is null.
Model convert_model(const Model& given, const Plan& plan, Findings& findings, SavedSamples* samples);

}  // namespace scanify
