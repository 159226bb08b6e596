#pragma once

#include "src/import/layer/layer.hpp"
#include "src/scan/int8/multiplier.hpp"

namespace scanify {

/// A gate has its own part of the weights. What the layer lacks is absent.
struct Gate {
  std::string name;
  Matrix w;
  Matrix r;
  Value bias;            // Added to the input's projection.
  Value recurrent_bias;  // Only where it cannot be folded into the other.
  Value peephole;
};

/// The gates of one direction, in the specification's order. Constant weights are cut up now, others by nodes.
std::vector<Gate> gates_of(const Layer& layer, int64_t direction, NodeFactory& factory);

/// An operand in the type that the layer computes in.
Value in_compute_type(const Layer& layer, const Value& value, NodeFactory& factory);

/// Takes one direction's part of an operand.
Value direction_of(const Layer& layer, const Value& value, int64_t direction, NodeFactory& factory);

}  // namespace scanify
