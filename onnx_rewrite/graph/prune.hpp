#pragma once

#include <utility>
#include "onnx_rewrite/graph/walk.hpp"

namespace onnx_rewrite {

/// Removes the nodes that `wanted` does not depend on, and returns what is then read or wanted, and no node defines.
/// In the body of a loop, `carried` gives for each state the value that it takes at the next step.
NameSet remove_dead_nodes(Nodes& nodes, const NameSet& wanted, const Renames& carried = {});

/// Removes what a rewrite left unread. What was unread before it is the user's, and stays.
class Pruner {
 public:
  /// Call before the rewrite.
  explicit Pruner(const GraphProto& graph) { note_what_is_unread(graph); }

  /// From now on, what was unread before goes too. Returns whether there was any.
  bool spare_nothing() { return !std::exchange(unread_before_, {}).empty(); }
  /// Returns what the graph then reads from outside itself.
  NameSet prune(GraphProto& graph) const;

 private:
  void note_what_is_unread(const GraphProto& graph);

  NameSet defined_before_;
  NameSet unread_before_;
};

}  // namespace onnx_rewrite
