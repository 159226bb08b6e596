#pragma once

#include "scanify/report.hpp"
#include "src/verify/inputs/trials.hpp"
#include "src/verify/judge/difference.hpp"
#include "src/verify/run/chunk_feeder.hpp"
#include "src/verify/run/taps.hpp"

namespace scanify {

struct LayerComparison {
  Model expected;
  Model actual;
  std::vector<LayerValue> values;
  bool judges;                        // If this is false, it only measures.
  std::optional<ChunkFeeder> chunks;  // This is set if `actual` takes chunks.
};

/// Compares the layers' own outputs, since what follows a layer may hide its errors. The original is fed the second
/// model's values after each layer, so a layer's figure is its own error, and not that of the layers before it.
///
/// That takes two more models in ONNX Runtime, so it starts only when it is first asked.
class LayerJudge {
 public:
  struct Results {
    std::vector<OutputReport> layers;  // These are the layers that the runs reach.
    size_t unjudged_layers = 0;        // Of those, the ones that are too unsteady in every element.
    std::vector<std::string> notes;
  };

  LayerJudge(LayerComparison models, Trials& trials);

  /// The first call runs all the trials.
  const Results& compare_once();
  /// The original's outputs if its layers give what the second model's give. It gives none unless all layers agree.
  NamedLists outputs_with_layers_replaced(const NamedTensors& feeds);

 private:
  struct LayerTally {
    Tally whole;
    std::map<std::string, Tally> by_output;
  };
  using Tallies = std::map<std::string, LayerTally>;

  Tallies compare_all(Optimization optimization);
  /// Also adds the second model's values to the feeds.
  NamedLists run_both(NamedTensors& feeds);

  LayerComparison models_;
  Trials& trials_;
  std::vector<Tap> taps_;
  std::unique_ptr<Session> expected_;
  std::unique_ptr<Session> actual_;
  std::optional<Results> results_;
};

}  // namespace scanify
