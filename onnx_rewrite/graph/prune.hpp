#pragma once

#include "onnx_rewrite/graph/walk.hpp"

namespace onnx_rewrite {

/// Removes the nodes that `wanted` does not depend on, and returns what is then read or wanted, and none of them
/// defines.
NameSet keep_needed(Nodes& nodes, NameSet wanted);

/// Removes what a rewrite left unread. What was unread before it is the user's, and stays.
class Pruner {
 public:
  /// Call before the rewrite.
  explicit Pruner(const GraphProto& graph) { note_what_is_unread(graph); }

  void prune(GraphProto& graph) const;

 private:
  void note_what_is_unread(const GraphProto& graph);

  NameSet defined_before_;
  NameSet unread_before_;
};

}  // namespace onnx_rewrite
