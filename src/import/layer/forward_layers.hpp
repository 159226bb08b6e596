#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/import/layer/layer.hpp"

namespace scanify {

/// Computes a backward or bidirectional layer with one forward layer for each direction. The backward one reads the
/// steps in reverse, and its result is reversed again. With `sequence_lens` that takes a ReverseSequence.
Patch as_forward_layers(const Site& site, const Layer& layer, NodeFactory& f);

}  // namespace scanify
