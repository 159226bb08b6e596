#pragma once

#include "onnx_rewrite/decompositions/decompose.hpp"
#include "src/pipeline/plan.hpp"
#include "src/pipeline/recurrences.hpp"
#include "src/report/warnings.hpp"

namespace scanify {

/// What a conversion has found so far. It outlives a failure, so that the error can carry a report.
struct Findings {
  RecurrenceTable recurrences;
  Warnings warnings;
  std::vector<FreedSizeReport> freed;
  bool needs_roll_flag = false;  // The model's only recurrences are unrolled steps, and no flag rolls them.
  std::vector<StateReport> states;
  std::optional<StreamReport> stream;
  std::optional<SequenceReport> sequence;
  std::map<std::string, int64_t> unsupported;
  Approximations approximations;
  bool is_dequantized = false;  // The original rounds its activations to integers, and the result does not.
  std::optional<Verification> verification;
};

/// The report of a conversion that gave no result.
Report make_report(const Findings& findings);
Report make_report(const Plan& plan, Findings findings, const ModelProto& result);

}  // namespace scanify
