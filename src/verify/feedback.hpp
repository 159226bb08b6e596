#pragma once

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
  /// The input that each output was fed to.
  const std::map<std::string, std::string>& routes() const { return routes_; }

 private:
  /// Of the original, for the sample before.
  std::optional<std::string> output_that_gave(const Tensor& input) const;

  NamedTensors wanted_before_;
  NamedTensors got_before_;
  std::map<std::string, std::string> routes_;
  std::map<std::string, Tally> tallies_;
};

}  // namespace scanify
