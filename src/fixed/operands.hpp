// What a node does with each of its operands, as far as that decides how they are rounded.

#pragma once

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/common.hpp"

namespace scanify::fixed {

/// A mask hides elements with a number of at least this magnitude, such as -10,000.
inline constexpr double kLeastMask = 9000;

/// Whether the value is a floating constant with such a number.
bool holds_a_mask(const std::string& name, Scope& scope);

/// Whether the value holds floats that are known only at run time.
bool is_activation(const std::string& name, Scope& scope);

/// The operands whose elements make up the node's result. It is empty if the node computes new ones.
std::vector<std::string> moved_operands(const NodeProto& node, Scope& scope);

/// An NPU looks these functions up in tables, whose range is the same in every model.
inline bool is_a_table(const NodeProto& node) { return is_any_op(node, {"Sigmoid", "Softmax", "Tanh"}); }

/// Whether this operand, if it is a constant, only sets the node up, as a Clip's bounds do. It then stays a float.
bool is_setting(const NodeProto& node, int operand);

/// The operand that the node divides by, or takes the logarithm of. It is empty if there is none.
const std::string& divisor_of(const NodeProto& node, Scope& scope);

/// Whether the node is a Max or an Add with a constant above zero, and its result serves only as a divisor.
bool keeps_a_divisor_from_zero(const NodeProto& node, Graph& graph);

/// A Gemm, a MatMul or a convolution of an activation with constant weights.
struct Product {
  Tensor weights;
  std::string key;  // Products with the same key read the same weights in the same way.
  /// The weights in four axes: the groups, some inputs, the outputs of a group, and more inputs.
  Shape layout;
  int64_t channel_axis = 0;    // The stored weights get a scale for each place along this axis.
  std::optional<Tensor> bias;  // It is set if it is constant, with one number for each output.

  int64_t groups() const { return layout[0]; }
  int64_t inputs() const { return layout[1] * layout[3]; }
  int64_t outputs() const { return layout[2]; }
};

std::optional<Product> read_product(const NodeProto& node, Scope& scope);

}  // namespace scanify::fixed
