#pragma once

// Getting at the values inside a model: reading them as outputs, and replacing them by inputs.

#include <set>
#include "onnx_rewrite/model.hpp"
#include "src/common.hpp"
#include "src/verify/inputs/trials.hpp"

namespace scanify {

/// An output of a recurrent node, a Loop or a Scan, which something reads.
struct LayerValue {
  std::string layer;
  std::string location;
  std::string name;
  Type type = Type::unknown;
};

std::vector<LayerValue> layer_values(Model model);

/// A tap makes a value inside two models an output of both, and replaces it by an input in the first.
struct Tap {
  std::string layer;
  std::string output;  // Both models have this output. It has no elements in a run that does not reach the layer.
  std::string input;   // Of the first, where the nodes after the layer read it in place of the value.
  std::string value;   // Its own name.
};

/// Taps those of the values that both models have, in the main graph or in branches. A body runs many times, so its
/// values are left out.
std::vector<Tap> add_taps(const std::vector<LayerValue>& values, Model& first, Model& second);

/// Whether any of the trials runs one of the model's recurrences with these labels, at any depth of branches and Loops.
bool runs_any_of(const std::set<std::string>& labels, Model model, Trials& trials);

}  // namespace scanify
