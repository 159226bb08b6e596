#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/common.hpp"

namespace scanify {

/// Follows the inputs through a graph, to learn what is computed from them reversed. Keras, and people, make a
/// backward layer from a forward one that way.
class Reversals {
 public:
  explicit Reversals(const GraphProto& graph);

  /// Takes the nodes in order.
  void follow(const Site& site);
  /// Whether the node reads such a value.
  bool reach(const NodeProto& node) const;

 private:
  NameSet fed_;
  NameSet reversed_;
};

}  // namespace scanify
