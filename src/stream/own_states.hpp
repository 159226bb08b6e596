// The states that the model has of its own, which the caller feeds back after each chunk. They then hold what the
// chunks so far have left, and no longer what they held at the start. So only a node that continues from there may read
// one.

#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/state/pieces.hpp"

namespace scanify::stream {

struct StreamedNode;

class OwnStates {
 public:
  OwnStates(const StatePairs& pairs, Graph& whole);

  /// Takes note of a node that does not depend on time.
  void pass_through(const NodeProto& node);
  /// Fails if the node, which depends on time, reads a state in any other way than to continue from it.
  void require_continued(StreamedNode& op);
  /// Fails on an output that is computed from a state alone.
  void require_steady_outputs(const GraphProto& graph) const;

  /// Whether a node continues from this value, so that it needs no other state for it.
  bool is_continued(const std::string& name) const { return continued_.contains(name); }
  /// Whether a state holds the total of the earlier chunks of this CumSum along time, and an Add puts it on.
  bool takes_over_total(StreamedNode& op);

 private:
  bool continues_recurrence(StreamedNode& op, int operand);
  bool continues_history(StreamedNode& op);
  bool is_next_as_last_steps(const NodeProto& reader, const std::string& state, int64_t axis);

  Graph& whole_;
  StatePieces pieces_;
  Renames read_states_;  // For each steady value that is computed from a state, that state's input.
  NameSet continued_;
  NameSet adds_of_totals_;  // These are their results.
};

}  // namespace scanify::stream
