#pragma once

#include "src/import/layer/weights.hpp"

namespace scanify {

/// One step of one direction.
struct Step {
  const Layer& layer;
  const std::vector<Activation>& activations;
  const std::vector<Gate>& gates;
  Values inputs;  // For each gate, this step's x times W, plus the bias.
  Values states;  // h, then c for an LSTM.
  NodeFactory& body;
};

/// The cell's equations.
Values next_states(const Step& step);

}  // namespace scanify
