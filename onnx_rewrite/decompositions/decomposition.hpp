// A decomposition computes what a node computes, from other operators or from a plainer use of its own.
#pragma once

#include "onnx_rewrite/analysis/node_view.hpp"
#include "onnx_rewrite/decompositions/decompose.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {

/// A Slice that ends here reaches the end of any axis. Some runtimes read it as an int32.
inline constexpr int64_t kToTheEnd = std::numeric_limits<int32_t>::max();
/// From here on Tanh is 1, even in double.
inline constexpr float kTanhIsOne = 20;

/// How a result may differ from the operator's.
struct Leeway {
  bool in_last_digit = false;
  bool in_tiny_values = false;  // They may be off by a rounding of 1, and so lose all their digits.
};

/// A node, and the factory for the nodes that replace it.
struct Operation : NodeView {
  NodeFactory& f;
  /// This is what the readers allow of the model's own node, also if this node is part of its decomposition.
  Leeway leeway;
  const Accepts* is_accepted = nullptr;

  /// Whether the last node that `build` makes could be in the result as it is. It builds aside, and adds nothing.
  bool accepts(const std::function<void(NodeFactory&)>& build) const;

  /// The value is absent if the node has no such input.
  Value operator[](int index) const { return f.value(input_of(node, index)); }
  Values operands() const {
    Values all;
    for (const std::string& name : node.input()) all.push_back(f.value(name));
    return all;
  }

  bool is_floating() const { return onnx_rewrite::is_floating(input(0).type); }
  bool tolerates_rounding() const { return is_floating() && leeway.in_last_digit; }

  /// Makes a scalar of the first input's type.
  Value number(double value) const { return f.number(input(0).type, value); }
  Value number(std::string_view attribute, float fallback) const {
    return number(float_attribute(node, attribute, fallback));
  }

  /// Applies the same operator with the same attributes to other operands.
  Value again(const Values& inputs) const { return again(inputs, f); }
  Value again(const Values& inputs, NodeFactory& factory) const {
    return factory.op(node.op_type(), inputs, {node.attribute().begin(), node.attribute().end()});
  }
};

/// The node's outputs. None, or an absent one, if the decomposition does not apply. It may fail on a node that is
/// invalid, or whose type or rank is unknown.
using Decomposition = Values (*)(const Operation& op);

/// The decompositions of one operator are tried in their order here.
struct DecompositionOf {
  std::vector<std::string_view> op_types;
  Decomposition decomposition;
  /// If it only comes close to the operator, this tells the user how close.
  std::string_view approximation;
};
using Decompositions = std::vector<DecompositionOf>;

Decompositions activation_decompositions();
Decompositions arithmetic_decompositions();
Decompositions barrier_decompositions();
Decompositions broadcast_decompositions();
Decompositions fourier_decompositions();
Decompositions limit_decompositions();
Decompositions logic_decompositions();
Decompositions normalization_decompositions();
Decompositions product_decompositions();
Decompositions shape_decompositions();
Decompositions slice_decompositions();
Decompositions window_decompositions();

/// This is for any operator. It serves a runtime whose Reshape leaves a value stored as it was, and whose other nodes
/// then read it at the wrong places.
Values on_copies_of_regrouped_operands(const Operation& op);

/// Whether a runtime may fuse the node into a Conv before it.
bool is_fusable_activation(const NodeProto& node);
/// Keeps a runtime from doing so. A factor of 1 would be optimized away.
Values after_two_negations(const Operation& op);

/// The sizes of a Split's parts along its axis. It gives nothing unless all are fixed.
std::optional<Ints> sizes_of_parts(const Operation& op);

/// Computes a DequantizeLinear with Cast, Sub and Mul. Gives nothing unless it dequantizes to float32 along one axis.
Values dequantize_as_arithmetic(const Operation& op);

/// Whether a constant operand is one number, or has one for each channel of the other: [C, 1, 1] for [N, C, H, W].
bool is_for_each_channel(const Fact& constant, const Fact& other);

}  // namespace onnx_rewrite
