#pragma once

#include "scanify/report.hpp"
#include "src/runtime/session.hpp"
#include "src/verify/allowance.hpp"

namespace scanify {

/// A model, and the same with its states exposed.
struct Streaming {
  const Model& model;  // The first, with its sizes still free.
  Session& whole;
  Session& piecewise;
  const std::vector<StateReport>& states;
  std::map<std::string, Allowance> allowances;  // By output.
  double nudge;
  bool has_8_bit_products;
};

/// Gives the inputs of each piece, by its number. Those of the first hold the states to start from.
using PieceFeeds = std::function<NamedTensors(int64_t number)>;

/// Records how pieces in turn compare with all of them at once. There are enough to outlast the model's windows. A
/// difference is no failure of the conversion, since other layers may look across a cut.
void compare_pieces(const Streaming& models, const PieceFeeds& feeds, Verification& result);

}  // namespace scanify
