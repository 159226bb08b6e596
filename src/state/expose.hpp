#pragma once

#include "onnx_rewrite/declined.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/state/states.hpp"

namespace scanify {

struct ExposedNode {
  std::optional<Patch> patch;  // There is none if no state could be exposed.
  std::vector<CarriedState> states;
  std::vector<Declined> obstacles;  // Why the other states are left alone.
  /// Whether each state is exposed, or is fed by the caller already.
  bool has_all_states_carried = false;
};

/// Makes a layer or a Scan of the main graph read each of its states from a new input, and hand it to a new output.
/// The caller applies the patch, and adds the states to the model's signature. Fails on an invalid node.
ExposedNode expose_states(const Site& site);

}  // namespace scanify
