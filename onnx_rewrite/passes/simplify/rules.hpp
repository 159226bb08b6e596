// Each rule returns the patch that takes the node's place, or nothing if it does not apply.
#pragma once

#include <map>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"

namespace onnx_rewrite {

/// Replaces a node whose outputs follow from constants and fixed sizes.
std::optional<Patch> fold_constant(const Site& site);

/// Removes a node whose result is one of its operands, and the empty operands of a Concat.
std::optional<Patch> remove_no_op(const Site& site);

/// Merges a Reshape or a Transpose with the one before it.
std::optional<Patch> merge_with_previous_reshape(const Site& site);

/// Gives a constant shape to a Reshape or an Expand whose shape need not be computed.
std::optional<Patch> make_shape_constant(const Site& site);

/// Reads an item directly if it has a known place in a sequence that was just made, and joins known items directly.
std::optional<Patch> bypass_sequence(const Site& site);

/// Finds the nodes that work out sizes which an earlier node has already. Names must be unique in the model.
class SizesSeen {
 public:
  std::optional<Patch> reused(const Site& site);

 private:
  std::map<Sizes, std::string, SizesOrder> names_;
};

/// The patch of a rule, from the value that `make` gives for the node's only output that is read.
template <class Make>
Patch replaced_by(const Site& site, Make make) {
  NodeFactory f(site.graph, label_of(site.node));
  return replacing(site, {make(f)}, f);
}

inline Patch replaced_by_name(const Site& site, const std::string& name) {
  return replaced_by(site, [&](NodeFactory& f) { return f.value(name); });
}

}  // namespace onnx_rewrite
