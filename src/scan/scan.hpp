#pragma once

#include "src/scan/stateful.hpp"

namespace scanify {

/// The middle form. Importers make one, transforms change it, and an emitter writes it out. All three share a
/// NodeFactory, which holds the nodes around the Scan: those that prepare its inputs, and those that use its outputs.
///
/// The names in its body are unique in the model, so nodes can move in and out. The body may read any name from
/// outside, and may return any name, also twice.
struct Scan final : Stateful {
  struct State {
    std::string initial;  // Outside.
    std::string current;  // In the body.
    std::string next;
    std::string last;  // Outside; empty if nobody reads it.
    Fact fact;

    OuterState outer;
    std::optional<int64_t> outer_axis;  // The axis of size 1 that only the outer shape has.
    std::string last_or_zeros;          // If not empty: `last`, with zeros for the rows that had no step.
  };

  /// A tensor that is read or written one step at a time.
  struct Sequence {
    std::string whole;  // Outside.
    std::string step;   // In the body.
    Fact fact;          // Of a step.
    int64_t axis = 0;
    bool backward = false;
  };

  std::vector<State> states;
  std::vector<Sequence> inputs;
  std::vector<Sequence> outputs;
  Nodes body;  // In order.

  Size steps;
  /// If rows are padded: a boolean [T, N, 1] in the order of the inputs, which is false where a step has no effect.
  std::string is_not_padding;
  /// What only the importer can tell, as for the forward half of a bidirectional layer.
  Obstacle needs_whole_sequence;

  Size length() const override { return steps; }
  Obstacle obstacle_to_pieces(Scope& scope) const override;
  std::vector<OuterState> outer_states() const override;
  Value restart(size_t state, const Value& start, bool broadcasts, NodeFactory& f) override;
};

}  // namespace scanify
