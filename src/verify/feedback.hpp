#pragma once

#include <set>

#include "src/runtime/session.hpp"
#include "src/verify/run.hpp"
#include "src/verify/tally.hpp"

namespace scanify {

/// Samples that were recorded call by call hold the original's states, so each run starts with no error. In use the
/// second model gets its own, and errors build up. This measures that.
///
/// An input is taken for a state wherever it holds what the original gave for the sample before.
class Feedback {
 public:
  /// Takes the runs in order, once `second` has run on each.
  void add(const Run& run, Session& second);

  /// Nothing if no state was found, or the output is equal.
  std::optional<double> snr_db(const std::string& output) const;
  /// The inputs that were taken for states.
  std::vector<std::string> states() const { return {states_.begin(), states_.end()}; }

 private:
  struct Output {
    Tensor tensor;
    std::vector<double> values;  // Read once, since each input is compared with them.
  };

  /// Of the original, for the sample before.
  std::optional<std::string> output_that_gave(const Tensor& input) const;

  std::map<std::string, Output> wanted_before_;
  NamedTensors got_before_;
  std::set<std::string> states_;
  std::map<std::string, Tally> tallies_;
};

}  // namespace scanify
