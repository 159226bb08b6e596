// The calls that a model gets on the samples, as it would in use.

#pragma once

#include "src/runtime/fed_back_states.hpp"
#include "src/verify/inputs/model_pair.hpp"

namespace scanify {

struct SampleCall {
  NamedTensors feeds;
  int64_t sample = 0;
  int64_t number = 0;  // It counts from the start of its recording, where the states are new.
};

struct SampleCalls {
  const Feeder& feeder;
  const ChunkFeeder* chunks = nullptr;  // If this is given, each sample is a recording of its own, to cut into chunks.
  Carried states;
  Progress progress;
  Trial trial = kTrials[0];  // This makes up the inputs that have no samples.

  /// The calls of the pair's second model.
  static SampleCalls of(const ModelPair& pair);

  /// Visits up to `most` calls in order, from the sample of `trial` on, and shows how far it is.
  void for_each(std::string_view stage, const std::function<void(const SampleCall&)>& visit,
                int64_t most = std::numeric_limits<int64_t>::max()) const;
};

/// A model in ONNX Runtime that takes those calls, and gets its own states back. Each node runs as it is written.
class CalledModel {
 public:
  CalledModel(const Model& model, const SampleCalls& calls);

  NamedLists run(const SampleCall& call);
  Session& session() { return session_; }

 private:
  const Feeder& feeder_;
  Session session_;
  FedBackStates states_;
};

}  // namespace scanify
