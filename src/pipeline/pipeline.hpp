#pragma once

#include "src/pipeline/findings.hpp"

namespace scanify {

class SavedSamples;

/// Runs the stages, and returns the model that they make. If it is verified, `findings` has the verdict, and `samples`
/// gets the runs unless it is null.
Model convert_model(Model given, const Plan& plan, Findings& findings, SavedSamples* samples);

/// Runs only the stages that decide what becomes of each recurrence.
void inspect_model(Model model, const Plan& plan, Findings& findings);

}  // namespace scanify
