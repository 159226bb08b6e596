#include "src/verify/inputs/trials.hpp"

#include <algorithm>

#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/runtime/sample_sizes.hpp"
#include "src/state/states.hpp"

namespace scanify {
namespace {

constexpr int kEnoughRuns = 3;
/// A last resort, since over many steps of random input a correct result may drift off too.
constexpr int64_t kLongTrial = 64;

std::string sizes_text(const NamedTensors& feeds) {
  std::vector<std::string> parts;
  for (const auto& [name, tensor] : feeds) parts.push_back(printable(name) + shape_text(tensor.shape()));
  return fmt::to_string(fmt::join(parts, " "));
}

void start_states_at_zero(const std::vector<StateReport>& states, Run& run) {
  for (const StateReport& state : states) {
    if (is_the_models_own(state)) continue;
    run.feeds.erase(state.input);  // The original cannot start from one that the user gave.
    const auto last = run.wanted.find(state.output);
    if (state.has_default || last == run.wanted.end()) continue;
    run.feeds.emplace(state.input, scalar(last->second.at(0).type(), 0).broadcast(last->second[0].shape()));
  }
}

}  // namespace

Trials::Trials(const Model& original, const Setup& setup)
    : feeder_(setup.feeder),
      states_(setup.states),
      progress_(setup.progress),
      own_states_(setup.fed_back),
      variations_(setup.variations) {
  // The optimizer refuses some valid models, and crashes on others.
  std::string first_failure;
  for (const Optimization optimization : {Optimization::all, Optimization::basic, Optimization::none}) {
    optimization_ = optimization;
    variations_ = setup.variations;
    try {
      run_original(original);
    } catch (const EndlessRun& error) {
      fail("nothing was compared, because the original does not end on made-up inputs\n  {}\n  {}", error.what(),
           feeder_.advice_on_values());
    } catch (const InputError& error) {
      if (first_failure.empty()) first_failure = error.what();
      continue;
    }
    if (first_failure.empty()) return;
    notes_.push_back(fmt::format("the original ran with {} optimizations, because with all of them {}",
                                 optimization == Optimization::basic ? "only the basic" : "no",
                                 one_line(first_failure)));
    return;
  }
  fail("nothing was compared, because {}", first_failure);
}

void Trials::run_original(const Model& original) {
  original_.reset();
  try {
    original_ = std::make_unique<Session>(original, optimization_);
  } catch (const InputError& error) {
    fail("ONNX Runtime does not load the original: {}", error.what());
  }
  runs_with_finite_values_ = 0;
  if (feeder_.samples() != nullptr) {
    run_on_samples();
  } else {
    run_on_made_up_inputs();
  }
}

void Trials::run_on_made_up_inputs() {
  std::string first_refusal;
  for (const Trial& trial : kTrials) {
    if (trial.time >= kLongTrial && runs_with_finite_values_ > 0) break;
    Run run;
    try {
      run = start_run(trial);
      run.wanted = original_->run_feeds_of(feeder_, run.feeds);
    } catch (const EndlessRun&) {
      throw;
    } catch (const InputError& error) {
      if (first_refusal.empty()) {
        first_refusal = fmt::format("{}{}", run.feeds.empty() ? "" : "on " + run.label + ": ", error.what());
      }
      continue;
    }
    record(std::ssize(made_up_), run.wanted, on_other_inputs(trial));
    made_up_.push_back(trial);
    if (runs_with_finite_values_ == kEnoughRuns || feeder_.makes_nothing_up()) break;
  }
  if (made_up_.empty()) {
    fail("the original does not run on {} inputs\n  {}\n  {}", feeder_.makes_nothing_up() ? "these" : "made-up",
         first_refusal, feeder_.advice());
  }
  if (!first_refusal.empty()) notes_.emplace_back("some sizes were skipped, because the original does not run on them");
}

void Trials::run_on_samples() {
  beside_samples_ = trial_for_samples(*original_, feeder_);
  std::optional<std::string> first_with_nan;
  // Samples of the same sizes serve as each other's other inputs.
  std::string sizes;
  NamedLists first_of_these_sizes;
  for (int64_t number = 0; number < count(); ++number) {
    show_progress("running the original", number);
    Run run = start_run(trial_of(number));
    try {
      run.wanted = original_->run_feeds_of(feeder_, run.feeds);
      own_states_.keep(run.wanted, number);
    } catch (const EndlessRun&) {
      throw;
    } catch (const InputError& error) {
      fail("the original does not run on {}\n  {}\n  {}", run.label, error.what(), feeder_.advice());
    }
    const auto is_finite = [](const auto& feed) { return !is_floating(feed.second.type()) || all_finite(feed.second); };
    if (!first_with_nan && !std::ranges::all_of(run.feeds, is_finite)) {
      first_with_nan = feeder_.samples()->label(number);
    }
    const std::string sizes_before = std::exchange(sizes, sizes_text(run.feeds));
    const bool has_new_sizes = sizes != sizes_before;
    record(number, run.wanted, has_new_sizes ? on_other_inputs(run.trial) : first_of_these_sizes);
    if (has_new_sizes || !has_finite_number(first_of_these_sizes)) first_of_these_sizes = std::move(run.wanted);
  }
  if (first_with_nan) {
    notes_.push_back(
        fmt::format("{} is the first to hold NaN or infinity, of which ONNX Runtime's own layers may make numbers; "
                    "if it differs, leave such samples out",
                    *first_with_nan));
  }
  if (const int64_t others = count() - runs_with_finite_values_; others > 0) {
    notes_.push_back(fmt::format("the original gave no finite number on {}", counted(others, "sample")));
  }
}

NamedLists Trials::on_other_inputs(Trial trial) {
  trial.draw = 1;
  try {
    return original_->try_run(feeder_.feeds(trial));
  } catch (const InputError&) {
    return {};
  }
}

void Trials::record(int64_t number, const NamedLists& outputs, const NamedLists& others) {
  variations_.add(outputs, others);
  if (has_finite_number(outputs) && runs_with_finite_values_++ == 0) first_with_finite_values_ = number;
}

Trial Trials::trial_of(int64_t number) const {
  if (feeder_.samples() == nullptr) return made_up_.at(number);
  Trial trial = beside_samples_;
  trial.sample = number;
  return trial;
}

Run Trials::start_run(const Trial& trial) const {
  Run run{.trial = trial, .feeds = own_states_.added_to(feeder_.feeds(trial), trial.sample)};
  run.label = sizes_text(run.feeds);
  if (const Samples* samples = feeder_.samples()) {
    run.sample = trial.sample;
    run.label = fmt::format("{} ({})", samples->label(trial.sample), run.label);
  }
  return run;
}

Run Trials::run(int64_t number) {
  Run run = start_run(trial_of(number));
  run.wanted = original_->run(run.feeds);
  own_states_.keep(run.wanted, number);
  start_states_at_zero(states_, run);
  return run;
}

Run Trials::inputs(int64_t number) { return states_.empty() ? start_run(trial_of(number)) : run(number); }

}  // namespace scanify
