#pragma once

#include "onnx_rewrite/factory/node_factory.hpp"

namespace onnx_rewrite {

/// Copies of the nodes under fresh names, at every depth, so that they fit into any graph. `renames` says what they
/// should read, and learns what they define.
Nodes fresh_copy(const Nodes& nodes, Renames& renames, NodeFactory& factory);

/// The same for a graph, whose initializers become pooled constants.
Nodes fresh_copy(const GraphProto& graph, Renames& renames, NodeFactory& factory);

}  // namespace onnx_rewrite
