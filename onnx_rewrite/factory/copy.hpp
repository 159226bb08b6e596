#pragma once

#include "onnx_rewrite/factory/node_factory.hpp"

namespace onnx_rewrite {

/// Copies of the nodes under fresh names, at every depth, so that they fit into any graph. `renames` says what they
/// should read, and learns what they define.
Nodes fresh_copy(const Nodes& nodes, Renames& renames, NodeFactory& factory);

/// Copies a graph's initializers under fresh names. They become pooled constants or, if their type allows none,
/// Constant nodes.
Nodes fresh_constants(const GraphProto& graph, Renames& renames, NodeFactory& factory);

/// Copies a whole graph under fresh names.
Nodes fresh_copy(const GraphProto& graph, Renames& renames, NodeFactory& factory);

}  // namespace onnx_rewrite
