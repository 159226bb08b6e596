// Many models pack their states into a few tensors. A piece is a part of those that is a state by itself.

#pragma once

#include <map>

#include "onnx_rewrite/analysis/elements.hpp"
#include "src/import/calls.hpp"

namespace scanify {

/// Tells which value holds, after a step, the places of the states that another one held before it.
class StatePieces {
 public:
  /// `states` gives the next value of each. The nodes must be in order.
  StatePieces(const Nodes& nodes, StatePairs states, Scope& scope);

  ElementOrigins& origins() { return origins_; }
  /// The elements of the value, if all of them are elements of the states.
  std::optional<ElementList> elements_of_states(const std::string& name);
  /// The value that holds the piece after the step, if possible in the same shape. It is empty if there is none.
  std::string next_of(const std::string& piece);
  /// Whether `value` holds the piece after the step. For a whole state this needs no fixed shapes.
  bool is_next_of(const std::string& piece, const std::string& value);

 private:
  std::optional<ElementList> next_elements(const std::string& piece);

  StatePairs states_;
  Scope& scope_;
  ElementOrigins origins_;
  std::map<std::string, std::optional<ElementList>> next_by_state_;
  std::map<Element, std::vector<std::string>> values_by_first_element_;  // Only of moves, in their order.
};

}  // namespace scanify
