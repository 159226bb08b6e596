#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/import/layer/layer.hpp"
#include "src/scan/scan.hpp"

namespace scanify {

/// How the Scan of a backward direction gets its steps.
enum class Backward : uint8_t {
  reversed_tensors,      // It runs forward, between two Slices. From opset 10.
  direction_attributes,  // Its inputs and outputs are marked `backward`.
};

/// What the form of the result asks of a layer's Scans.
struct LayerNeeds {
  Backward backward = Backward::reversed_tensors;
  bool may_have_no_steps = false;    // A Loop takes that, and a Scan does not.
  bool may_project_in_body = false;  // For a single step of a fixed batch, that takes fewer nodes.
  /// These states are carried between calls. A row with no steps must keep them, where the operator gives zeros.
  NameSet carried_states;
};

/// Makes one Scan for each direction of the layer at `site`. The factory gets the nodes around them.
std::vector<Scan> import_layer(const Site& site, Layer layer, const LayerNeeds& needs, NodeFactory& factory);

}  // namespace scanify
