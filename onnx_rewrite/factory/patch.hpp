#pragma once

#include "onnx_rewrite/graph/walk.hpp"

namespace onnx_rewrite {

/// A change to a graph, built aside by a NodeFactory. Until it is applied, dropping it leaves no trace.
struct Patch {
  Nodes nodes;
  /// Whatever reads a key reads its value afterwards, be it in the graph or among the new nodes.
  std::vector<std::pair<std::string, std::string>> replaced_values;
};

}  // namespace onnx_rewrite
