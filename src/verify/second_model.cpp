#include "src/verify/second_model.hpp"

#include "src/runtime/sample_sizes.hpp"

namespace scanify {
namespace {

bool runs_fully_optimized(const Model& model, const Run& run) {
  try {
    Session(model).run(run.feeds);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

std::unique_ptr<Session> load_second(const Model& model, Optimization optimization) {
  try {
    return std::make_unique<Session>(model, optimization);
  } catch (const InputError& error) {
    fail("ONNX Runtime loads the original, but not the model to compare with it: {}", error.what());
  }
}

void run_second(const SecondModelSetup& setup, Run& run, SecondModel& second) {
  try {
    if (setup.pair.chunks) {
      setup.pair.chunks->run(*second.session, run);
      return;
    }
    run.got = second.session->run_feeds_of(setup.pair.feeder, second.own_states.added_to(run.feeds, run.trial.sample));
    second.own_states.keep(run.got, run.trial.sample);
    if (run.sample && setup.pair.fed_back.empty() && setup.trials.variations().arithmetic().has_8_bit_products()) {
      second.feedback.add(run, *second.session);
    }
  } catch (const InputError& error) {
    fail("only the original runs on {}: {}", run.label, error.what());
  }
}

SecondModel run_all_trials(const SecondModelSetup& setup, Optimization optimization) {
  const ModelPair& pair = setup.pair;
  SecondModel second{load_second(pair.actual, optimization),
                     {pair.expected.proto.graph(), setup.trials, setup.layers, setup.judges_elements},
                     FedBackStates(pair.fed_back)};
  if (setup.saved != nullptr) setup.saved->clear();
  size_t filled = 0;
  for (int64_t number = 0; number < setup.trials.count(); ++number) {
    setup.trials.show_progress("comparing the outputs", number);
    Run run = setup.trials.run(number);
    const bool is_saved = setup.saved != nullptr && has_finite_number(run.wanted);
    run_second(setup, run, second);
    second.outputs.add(run);
    if (is_saved) setup.saved->add(pair.chunks ? pair.chunks->first_call(run) : run, pair.actual.proto.graph());
    if (run.sample && pair.chunks && pair.chunks->fills_last_chunk(run)) ++filled;
  }
  if (filled > 0) {
    second.notes.push_back(
        fmt::format("in {} the last chunk was filled with zeros, and what depends on them was not compared",
                    counted(filled, "sample")));
  }
  return second;
}

}  // namespace

SecondModel run_second_model(const SecondModelSetup& setup) {
  if (setup.runs_as_written) return run_all_trials(setup, Optimization::none);
  try {
    return run_all_trials(setup, Optimization::all);
  } catch (const InputError&) {
    // Fewer optimizations are allowed only if the original, without our changes to it, needs that too.
    const Optimization fewer = setup.trials.optimization();
    if (fewer == Optimization::all || runs_fully_optimized(setup.untouched, setup.trials.first_run())) throw;
    SecondModel second = run_all_trials(setup, fewer);
    second.notes.emplace_back("the second model, too, runs only with fewer optimizations");
    return second;
  }
}

}  // namespace scanify
