#pragma once

#include "src/inspect/survey.hpp"
#include "src/progress.hpp"
#include "src/target/target.hpp"

namespace scanify::inspection {

struct Subject {
  const Model& model;
  const Survey& survey;
  const std::optional<Target>& target;  // Without one, the commands are for ONNX Runtime.
  const Progress& progress;
};

/// Tries each job that may suit the model, and fills in the report's `commands`, `stream` and `refusals`.
void add_commands(const Subject& subject, Report& report);

}  // namespace scanify::inspection
