// Rewriting several nodes of a graph as one.
#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"

namespace onnx_rewrite {

/// Nodes of one graph, in its order, of which none depends on another.
using Siblings = std::vector<const NodeProto*>;

/// Nodes, and the patch that takes the place of them all.
struct Joined {
  Siblings nodes;
  Patch patch;
};

using JoinSiblings = std::function<std::vector<Joined>(const Siblings&, Graph&)>;

/// In each graph, offers `join` the candidates that have equally many others before them on their longest path. However
/// it joins those, no cycle arises. Sizes of one name are not taken to be equal.
void rewrite_siblings(Editor& editor, const std::function<bool(const NodeProto&)>& is_candidate,
                      const JoinSiblings& join);

}  // namespace onnx_rewrite
