#pragma once

#include "src/scan/stateful.hpp"

namespace scanify {

/// A recurrence, between its import and its emission. Importers make one, transforms change it, and an emitter writes
/// it out. All three share a NodeFactory, which holds the nodes around the Scan: those that prepare its inputs, and
/// those that use its outputs.
///
/// The names in its body are unique in the model, so nodes can move in and out. The body may read any name of the
/// graph around it. A state's `next` and an output's `step` may be any name, and may be the same one.
struct Scan final : Stateful {
  struct State {
    std::string initial;  // In the graph around the Scan: its value before the first step.
    std::string current;  // In the body: its value before this step.
    std::string next;     // In the body: its value after this step.
    std::string last;     // In the graph around the Scan: its value after the last step. Empty if nobody reads it.
    Fact fact;

    // Only for exposing it.
    OuterState outer;
    std::optional<int64_t> outer_axis;  // The axis of size 1 that only the outer shape has.
    std::string last_or_zeros;  // If not empty, what the importer made of `last`: zeros for batch entries of length 0.
  };

  /// A tensor that is read or written one step at a time.
  struct ScannedTensor {
    std::string whole;  // In the graph around the Scan: all steps.
    std::string step;   // In the body: this step.
    Fact fact;          // Of a step.
    int64_t axis = 0;
    bool backward = false;
  };

  std::vector<State> states;
  std::vector<ScannedTensor> inputs;
  std::vector<ScannedTensor> outputs;
  Nodes body;  // In order.

  Size steps;
  /// For a layer with sequence_lens, the `whole` of one of the inputs: a boolean [T, N, 1]. Where it is false, each
  /// state's `next` is its `current`. Otherwise empty.
  std::string is_not_padding;
  /// Why it cannot be streamed, if the importer knows a reason, as for the forward half of a bidirectional layer.
  Obstacle needs_whole_sequence;

  /// Of one of its inputs or outputs, with the steps along the first axis.
  Fact fact_of_all_steps(const ScannedTensor& tensor) const;

  Obstacle why_not_streamable(Scope& scope) const override;
  std::vector<OuterState> outer_states() const override;
  Value set_initial_state(size_t state, const Value& start, bool broadcasts, NodeFactory& f) override;
};

}  // namespace scanify
