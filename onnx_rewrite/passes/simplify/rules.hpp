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

/// Gives a Pad with `axes` its amounts for all axes. ONNX Runtime's optimizer fails on the first form behind a
/// Transpose.
std::optional<Patch> list_all_pads(const Site& site);

/// Reads an item directly if it has a known place in a sequence that was just made, and joins known items directly.
std::optional<Patch> bypass_sequence(const Site& site);

// ---- concats.cpp

/// A ScatterND that overwrites one box of its data is a Concat of the updates and the rest.
std::optional<Patch> scatter_as_concat(const Site& site);

/// A Slice or a Gather that takes whole operands of a Concat, or a part of one operand or of a Slice, reads those.
std::optional<Patch> read_part_at_its_source(const Site& site);

/// A Transpose that only interleaves the operands of a Concat, as a channel shuffle does, is a Concat on another axis.
std::optional<Patch> shuffle_as_concat(const Site& site);

// ---- activations.cpp

/// A square is a Mul, a PRelu of one slope a LeakyRelu, and a Where that scales the negative numbers a PRelu.
std::optional<Patch> as_cheaper_activation(const Site& site);

// ---- convolutions.cpp

/// Folds a BatchNormalization into the weights of the convolution before it.
std::optional<Patch> fold_batch_normalization(const Site& site);

/// A Conv of one tap, whose channels hold the neighbours of each place, is a Conv of as many taps. PyTorch's `unfold`
/// gives such channels.
std::optional<Patch> fold_unfolding(const Site& site);

/// The node of this graph that gives the value, if it is this operator and one node alone reads the value. It is null
/// otherwise.
inline const NodeProto* producer_read_once(const std::string& name, std::string_view op_type, Graph& graph) {
  const NodeProto* node = graph.defines(name) ? graph.producer(name) : nullptr;
  const bool fits = node != nullptr && is_op(*node, op_type);
  return fits && !graph.is_output(name) && graph.consumers(name).size() == 1 ? node : nullptr;
}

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
