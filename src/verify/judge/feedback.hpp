#pragma once

#include "src/runtime/session.hpp"
#include "src/verify/inputs/trials.hpp"
#include "src/verify/judge/difference.hpp"

namespace scanify {

/// Samples that were recorded call by call hold the original's states, so each run starts with no error. In use the
/// second model gets its own, and errors build up. This measures that.
///
/// An input is taken for a state wherever it holds what the original gave for the sample before.
class Feedback {
 public:
  /// Takes the runs in order, once `second` has run on each.
  void add(const Run& run, Session& second);

  /// It gives nothing if no state was found, or the output is equal.
  std::optional<double> snr_db(const std::string& output) const;
  /// The outputs that were found to be states.
  NameSet state_outputs() const;
  /// What was fed back, or that nothing was although the model seems to have states.
  std::vector<std::string> notes() const;

 private:
  struct Output {
    Tensor tensor;
    std::vector<double> values;  // Read once, since each input is compared with them.
  };

  /// Lists the inputs that were fed back in most runs. In samples that are out of order, a few match by chance.
  std::vector<std::string> states() const;
  /// Finds the output of the original that had this value for the sample before.
  std::optional<std::string> output_that_gave(const Tensor& input) const;

  std::map<std::string, Output> wanted_before_;
  NamedTensors got_before_;
  std::map<std::string, int64_t> times_fed_;  // The key is the input's name.
  Renames fed_from_;                          // For the same keys, the output that fed the input last.
  int64_t runs_ = 0;
  bool may_have_states_ = false;
  std::map<std::string, Tally> tallies_;
};

}  // namespace scanify
