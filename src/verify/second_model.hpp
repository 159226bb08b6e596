#pragma once

#include "src/verify/inputs/model_pair.hpp"
#include "src/verify/judge/feedback.hpp"
#include "src/verify/judge/outputs.hpp"
#include "src/verify/run/saved_samples.hpp"

namespace scanify {

/// The second model in ONNX Runtime, and what its runs showed.
struct SecondModel {
  std::unique_ptr<Session> session;
  OutputJudge outputs;
  FedBackStates own_states;
  Feedback feedback;  // This finds the states if nobody has named them.
  std::vector<std::string> notes;
};

struct SecondModelSetup {
  const ModelPair& pair;
  const Model& untouched;  // The original, as it came.
  Trials& trials;
  LayerJudge& layers;
  SavedSamples* saved;  // May be null.
  bool judges_elements;
  bool runs_as_written;  // Whether the optimizer must leave it alone.
};

/// Runs it on each of the trials, beside the original. Fails if only the original runs.
SecondModel run_second_model(const SecondModelSetup& setup);

}  // namespace scanify
