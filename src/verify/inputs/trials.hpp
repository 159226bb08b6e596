#pragma once

#include "scanify/report.hpp"
#include "src/progress.hpp"
#include "src/runtime/fed_back_states.hpp"
#include "src/runtime/feeds.hpp"
#include "src/runtime/session.hpp"
#include "src/verify/judge/allowance.hpp"

namespace scanify {

/// Both models on one set of inputs.
struct Run {
  Trial trial;
  std::optional<int64_t> sample;  // Its number, if the inputs are one of the user's samples.
  NamedTensors feeds;
  std::string label;  // Messages show the feeds so.
  NamedLists wanted;
  NamedLists got;
};

/// The original in ONNX Runtime, and the inputs to compare on: the user's samples, or made-up ones of several sizes. No
/// run is kept, so that memory does not grow with their number.
class Trials {
 public:
  struct Setup {
    const Feeder& feeder;
    const std::vector<StateReport>& states;  // Only the second model has these.
    Variations variations;                   // Still empty.
    const Progress& progress;
    const Carried& fed_back;  // The original gets these states back from the sample before.
  };

  /// Runs the original on them all. Fails if it does not run on some sample, or on any made-up inputs.
  Trials(const Model& original, const Setup& setup);

  int64_t count() const { return feeder_.samples() != nullptr ? feeder_.samples()->count() : std::ssize(made_up_); }
  /// Gives a run that has the original's outputs. States are fed back only if the runs are asked for in order.
  Run run(int64_t number);
  /// Gives a run for its feeds alone. That runs the original only if it must, to learn the shapes of exposed states.
  Run inputs(int64_t number);
  /// The first in which the original gives a finite number, if there is one.
  Run first_run() { return run(first_with_finite_values_); }
  void show_progress(std::string_view stage, int64_t done) const {
    scanify::show_progress(progress_, stage, done, count());
  }

  Session& original() { return *original_; }
  /// The highest level at which the original runs.
  Optimization optimization() const { return optimization_; }
  const Variations& variations() const { return variations_; }
  int runs_with_finite_values() const { return runs_with_finite_values_; }
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  void run_original(const Model& original);
  void run_on_made_up_inputs();
  void run_on_samples();
  Run start_run(const Trial& trial) const;
  NamedLists on_other_inputs(Trial trial);
  void record(int64_t number, const NamedLists& outputs, const NamedLists& others);
  Trial trial_of(int64_t number) const;

  const Feeder& feeder_;
  const std::vector<StateReport>& states_;
  const Progress& progress_;
  FedBackStates own_states_;
  Optimization optimization_ = Optimization::all;
  std::unique_ptr<Session> original_;
  std::vector<Trial> made_up_;  // Without samples.
  Trial beside_samples_;        // This makes up the inputs that the samples lack.
  Variations variations_;
  int runs_with_finite_values_ = 0;
  int64_t first_with_finite_values_ = 0;
  std::vector<std::string> notes_;
};

}  // namespace scanify
