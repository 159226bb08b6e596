#pragma once

#include "onnx_rewrite/factory/node_factory.hpp"

namespace onnx_rewrite {

/// A node, where it sits.
struct Site {
  const NodeProto& node;
  Scope& scope;
  const std::string& location;  // Such as "gate/then_branch"; empty in the main graph.
  bool is_conditional;          // Inside an If or a Loop, so a run may not reach it.
};

std::string location_of(const GraphProto& subgraph, const NodeProto& owner, const std::string& outer_location);

/// Whether a node or a graph's output reads any of the node's outputs.
bool is_read(const Site& site);

/// Returns the nodes that take the node's place, or nothing to leave it.
using Rewrite = std::function<std::optional<Nodes>(const Site&)>;

/// Offers each node of the model's graphs to `rewrite`, in order; the nodes of a subgraph come before its owner.
/// `scope` is the main graph's, and is spent once a node is replaced.
void rewrite_nodes(Scope& scope, const Rewrite& rewrite);

inline void rewrite_nodes(Editor& editor, const Rewrite& rewrite) {
  Scope scope(editor);
  rewrite_nodes(scope, rewrite);
}

}  // namespace onnx_rewrite
