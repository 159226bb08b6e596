#pragma once

#include "onnx_rewrite/graph/walk.hpp"

namespace onnx_rewrite {

/// A change to a graph, built aside by a NodeFactory. One that is dropped leaves the graph as it was.
struct Patch {
  Nodes nodes;
  /// Whatever reads the first name of a pair reads the second afterwards, be it in the graph or among the new nodes.
  std::vector<std::pair<std::string, std::string>> replaced_values;
};

inline Patch patch_of(NodeProto node) {
  Patch patch;
  patch.nodes.Add(std::move(node));
  return patch;
}

}  // namespace onnx_rewrite
