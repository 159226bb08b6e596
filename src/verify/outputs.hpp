#pragma once

#include "src/verify/nudge.hpp"
#include "src/verify/run.hpp"

namespace scanify {

/// What the comparison of one output found.
struct Judgement {
  OutputReport report;
  bool has_finite_values = false;
  bool is_conclusive = true;     // Whether it changes with the inputs, and all its elements could be judged.
  bool is_all_unjudged = false;  // Whether none of its elements could be judged.
  std::string failure;
  std::vector<std::string> notes;
};

/// Compares the second model's outputs with the original's.
class OutputJudge {
 public:
  OutputJudge(const std::vector<Run>& runs, Session& original, const Arithmetic& arithmetic,
              std::optional<double> tolerance);

  Allowance allowance(const std::string& name) const;
  /// If `layers_agree`, a difference that comes only from their rounding may be excused.
  Judgement judge(const std::string& name, bool layers_agree);

 private:
  bool comes_from_layers(const std::string& name, const Run& run, const Allowance& allowance) const;

  const std::vector<Run>& runs_;
  const Arithmetic& arithmetic_;
  std::optional<double> tolerance_;
  std::vector<NudgedRuns> nudged_;
};

}  // namespace scanify
