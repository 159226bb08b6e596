// What each input of a model is for: data along time, a state, or the choice of a branch.

#pragma once

#include "scanify/report.hpp"
#include "src/state/likely_pairs.hpp"

namespace scanify::inspection {

struct Survey {
  std::vector<ValueInfoProto> inputs;  // Those that have no default.
  LikelyPairs state_pairs;
  std::vector<BranchInputReport> branch_inputs;
  std::optional<TimeReport> time;
  bool is_streamed = false;  // It is a result of --stream, and its metadata lists its states.

  bool takes_one_frame() const { return time && time->kind == "frame"; }
  bool has_a_traced_length() const { return time && time->kind == "traced"; }
  bool is_a_state(const std::string& input) const;
  bool picks_a_branch(const std::string& input) const;
  std::optional<int64_t> time_axis_of(const std::string& input) const;
  /// What --stream takes for the time axes.
  std::vector<std::string> stream_axes() const;
};

Survey survey_of(const Model& model);

}  // namespace scanify::inspection
