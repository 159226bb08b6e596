// A spelling computes what a node computes, from other operators or from a plainer use of its own.
#pragma once

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {

/// As the end of a Slice. Some runtimes read it as an int32.
inline constexpr int64_t kToTheEnd = std::numeric_limits<int32_t>::max();
/// From here on Tanh is 1, even in double.
inline constexpr float kTanhIsOne = 20;

/// How a result may differ from the operator's.
struct Leeway {
  bool in_last_digit = false;
  bool in_tiny_values = false;  // They may be off by a rounding of 1, and so lose all their digits.
};

/// A node, and the factory for what replaces it.
struct Operation {
  const NodeProto& node;
  NodeFactory& f;
  // What the readers allow of the model's node that is being replaced: this one, or one in whose spelling it stands.
  Leeway leeway;

  /// Absent if the node has no such input.
  Value operator[](int index) const { return f.value(input_of(node, index)); }
  Values operands() const {
    Values all;
    for (const std::string& name : node.input()) all.push_back(f.value(name));
    return all;
  }
  Fact input(int index) const { return f.scope().fact(input_of(node, index)); }
  Fact result(int index = 0) const { return f.scope().fact(output_of(node, index)); }
  std::optional<Tensor> constant(int index) const { return f.scope().constant(input_of(node, index)); }
  bool is_floating() const { return onnx_rewrite::is_floating(input(0).type); }

  bool tolerates_rounding() const { return is_floating() && leeway.in_last_digit; }

  /// Of the first input's type.
  Value number(double value) const { return f.number(input(0).type, value); }
  Value number(std::string_view attribute, float fallback) const {
    return number(float_attribute(node, attribute, fallback));
  }
  /// The attribute of that name, for the first input. Fails if that has no known rank.
  int64_t axis(int64_t fallback) const { return checked_axis(int_attribute(node, "axis", fallback), input(0).rank()); }
  /// An attribute in early opsets and an input in later ones. Empty if it is absent, and nothing if it is no constant.
  std::optional<Ints> list(std::string_view attribute, int index) const {
    if (input_of(node, index).empty()) return ints_attribute(node, attribute).value_or(Ints());
    const std::optional<Tensor> values = constant(index);
    return values ? std::optional(to_ints(*values)) : std::nullopt;
  }
  /// The same operator with the same attributes, on other operands.
  Value again(const Values& inputs) const {
    return f.op(node.op_type(), inputs, {node.attribute().begin(), node.attribute().end()});
  }
};

/// The node's outputs. None, or an absent one, if the spelling does not apply. It may fail on a node that is invalid,
/// or whose type or rank is unknown.
using Spelling = Values (*)(const Operation& it);

/// The spellings of one operator are tried in their order here.
struct SpellingOf {
  std::vector<std::string_view> op_types;
  Spelling spelling;
};
using Spellings = std::vector<SpellingOf>;

Spellings activation_spellings();
Spellings arithmetic_spellings();
Spellings barrier_spellings();
Spellings broadcast_spellings();
Spellings normalization_spellings();
Spellings product_spellings();
Spellings shape_spellings();
Spellings slice_spellings();
Spellings window_spellings();

/// Whether a constant operand is one number, or has one for each channel of the other: [C, 1, 1] for [N, C, H, W].
bool is_for_each_channel(const Fact& constant, const Fact& other);

}  // namespace onnx_rewrite
