#pragma once

#include "src/verify/nudge.hpp"
#include "src/verify/run.hpp"

namespace scanify {

/// What the comparison of one output found.
struct Judgement {
  OutputReport report;
  bool has_numbers = false;
  bool is_conclusive = true;  // Whether it moved, and could be judged everywhere.
  bool is_all_noise = false;  // Whether it could be judged nowhere.
  std::string failure;
  std::vector<std::string> notes;
};

/// Holds the second model's outputs against the original's.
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
