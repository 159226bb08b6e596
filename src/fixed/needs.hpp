// Works out how much of each activation's range its readers can tell apart. The rest may saturate at no cost.

#pragma once

#include <unordered_map>

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/fixed/format.hpp"
#include "src/fixed/repetition.hpp"

namespace scanify::fixed {

struct Need {
  Range range;                    // Past it, the readers of this step give what they give at its ends.
  bool is_carried = false;        // Whether a later step or call reads it too.
  bool is_computed_with = false;  // Otherwise it is at most cast to integers, as tokens that come as floats are.

  void include(const Need& other);
};

struct Needs {
  std::unordered_map<std::string, Need> by_value;
  /// For each product of a gate with what an earlier step has left, this has the sum that it goes into. That is the
  /// form of an LSTM's cell: f * c + i * g.
  Renames sums_by_product;
};

/// `known` are ranges that the values stay in. Without them, nothing is learned about partial sums.
Needs find_needs(Graph& graph, const Repetition& repetition, const Format& format, const RangesByValue& known);

/// Past this, a Sigmoid is within half a step of 0 or 1, and past half of it a Tanh is as near to its ends.
inline double saturation_of_sigmoid(const Format& format) { return std::log(2 * format.levels()); }

}  // namespace scanify::fixed
