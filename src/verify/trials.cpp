#include "src/verify/trials.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {
namespace {

/// Tried in order, until enough have run. The later ones serve models that take one row, or need a long input.
constexpr std::array<Trial, 9> kTrials = {
    {{7, 3}, {16, 1, true}, {2, 5}, {5, 1}, {11, 1, true}, {64, 2}, {200, 1, true}, {256, 1}, {512, 1, true}}};
constexpr int kEnoughRuns = 3;
/// A last resort, since over many steps of random input a correct result may drift off too.
constexpr int64_t kLongTrial = 64;

std::string sizes_text(const NamedTensors& feeds) {
  std::vector<std::string> parts;
  for (const auto& [name, tensor] : feeds) parts.push_back(printable(name) + shape_text(tensor.shape()));
  return fmt::to_string(fmt::join(parts, " "));
}

bool has_finite_number(const NamedLists& outputs) {
  for (const auto& [name, list] : outputs) {
    for (const Tensor& tensor : list) {
      if (std::ranges::any_of(to_reals(tensor), [](double value) { return std::isfinite(value); })) return true;
    }
  }
  return false;
}

NamedLists on_other_inputs(Session& session, const Feeder& feeder, Trial trial) {
  trial.draw = 1;
  try {
    return session.run(feeder.feeds(trial));
  } catch (const InputError&) {
    return {};
  }
}

Trials run_original(const Model& model, Optimization optimization, const Feeder& feeder) {
  Trials trials{.optimization = optimization};
  try {
    trials.expected = std::make_unique<Session>(model, optimization);
  } catch (const InputError& error) {
    fail("ONNX Runtime does not load the original: {}", error.what());
  }
  std::string first_refusal;
  for (const Trial& trial : kTrials) {
    if (trial.time >= kLongTrial && trials.runs_with_finite_values > 0) break;
    Run run{.trial = trial};
    try {
      run.feeds = feeder.feeds(trial);
      run.wanted = trials.expected->run(run.feeds);
    } catch (const InputError& error) {
      if (first_refusal.empty()) {
        first_refusal =
            fmt::format("{}{}", run.feeds.empty() ? "" : "on " + sizes_text(run.feeds) + ": ", error.what());
      }
      continue;
    }
    run.on_other_inputs = on_other_inputs(*trials.expected, feeder, trial);
    const auto place =
        has_finite_number(run.wanted) ? trials.runs.begin() + trials.runs_with_finite_values++ : trials.runs.end();
    trials.runs.insert(place, std::move(run));
    if (trials.runs_with_finite_values == kEnoughRuns || feeder.makes_nothing_up()) break;
  }
  if (trials.runs.empty()) {
    fail("the original does not run on {} inputs; {}\n  {}", feeder.makes_nothing_up() ? "these" : "made-up",
         feeder.advice(), first_refusal);
  }
  if (!first_refusal.empty()) {
    trials.notes.emplace_back("some sizes were skipped, because the original does not run on them");
  }
  return trials;
}

/// The optimizer refuses some valid models, and crashes on others.
Trials run_original(const Model& model, const Feeder& feeder) {
  std::string first_failure;
  for (const Optimization optimization : {Optimization::all, Optimization::basic, Optimization::none}) {
    try {
      Trials trials = run_original(model, optimization, feeder);
      if (first_failure.empty()) return trials;
      trials.notes.push_back(fmt::format("the original ran with {} optimizations, because with all of them {}",
                                         optimization == Optimization::basic ? "only the basic" : "no",
                                         one_line(first_failure)));
      return trials;
    } catch (const InputError& error) {
      if (first_failure.empty()) first_failure = error.what();
    }
  }
  fail("nothing was compared, because {}", first_failure);
}

void start_states_at_zero(const std::vector<StateReport>& states, Run& run) {
  for (const StateReport& state : states) {
    const auto last = run.wanted.find(state.output);
    if (state.has_default || last == run.wanted.end()) continue;
    run.feeds.insert_or_assign(state.input, scalar(last->second.at(0).type(), 0).broadcast(last->second[0].shape()));
  }
}

bool runs_fully_optimized(const Model& model, const Run& run) {
  try {
    Session(model).run(run.feeds);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

void run_second(const TrialModels& models, Optimization optimization, Trials& trials) {
  std::string failure = "ONNX Runtime loads the original, but not the model to compare with it";
  try {
    trials.actual = std::make_unique<Session>(models.actual, optimization);
    for (Run& run : trials.runs) {
      failure = "only the original runs on " + run.sizes;
      if (models.pieces != nullptr) {
        models.pieces->run(*trials.actual, run);
      } else {
        run.got = trials.actual->run(run.feeds);
      }
    }
  } catch (const InputError& error) {
    fail("{}: {}", failure, error.what());
  }
}

}  // namespace

Trials run_trials(const TrialModels& models, const Feeder& feeder, const std::vector<StateReport>& states) {
  Trials trials = run_original(models.expected, feeder);
  for (Run& run : trials.runs) {
    start_states_at_zero(states, run);
    run.sizes = sizes_text(run.feeds);
  }
  try {
    run_second(models, Optimization::all, trials);
  } catch (const InputError&) {
    // Fewer optimizations are allowed only if the original, without our changes to it, needs that too.
    if (trials.optimization == Optimization::all || runs_fully_optimized(models.untouched, trials.runs.front())) throw;
    run_second(models, trials.optimization, trials);
    trials.notes.emplace_back("the second model, too, runs only with fewer optimizations");
  }
  return trials;
}

}  // namespace scanify
