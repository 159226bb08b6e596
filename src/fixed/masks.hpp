// A mask hides elements from a Softmax or a maximum by making them -10,000, -1e9 or infinite. No range can hold that
// beside ordinary values, and none needs to: a number a little past those hides as well.

#pragma once

#include <map>

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/fixed/observe.hpp"

namespace scanify::fixed {

struct Mask {
  /// The values that its large number reaches, from the constant or the input that has it up to the nodes that ignore
  /// it. If that number becomes one of the magnitude M, each gets M times its factor here.
  std::map<std::string, double> factors;
  bool needs_a_margin = false;  // Whether a Softmax or the like reads it. For a maximum it need only be the least.
};

/// This goes by the graph, so it also finds a mask that hides nothing in the samples.
std::vector<Mask> find_masks(Graph& graph, const Observations& observations, const Carried& states);

/// Widens the ranges so far past those of what is not hidden that the mask still hides.
void make_room_for(const Mask& mask, double margin, const RangesByValue& unmasked, RangesByValue& ranges);

}  // namespace scanify::fixed
