#pragma once

#include "src/import/layer/layer.hpp"

namespace scanify {

struct Lowering {
  bool quantize = false;
  /// Whether a backward Scan says so in its attributes, rather than run forward over reversed tensors.
  bool direction_attributes = false;
};

/// Computes the layer's outputs with one Scan for each direction.
void lower(const Layer& layer, const Lowering& lowering, NodeFactory& factory);

}  // namespace scanify
