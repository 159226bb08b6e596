#pragma once

#include "onnx_rewrite/analysis/scope.hpp"
#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {

/// A node, and what is known of its inputs and outputs.
struct NodeView {
  const NodeProto& node;
  Scope& scope;

  Fact input(int index) const { return scope.fact(input_of(node, index)); }
  Fact result(int index = 0) const { return scope.fact(output_of(node, index)); }
  std::optional<Tensor> constant(int index) const { return scope.constant(input_of(node, index)); }

  /// The rank of an input, or 0 if the input is absent. Fails if the rank is unknown.
  int64_t rank(int index = 0) const {
    return input_of(node, index).empty() ? 0 : std::ssize(required(input(index).shape));
  }
  /// The attribute `axis`, counted from the front of the first input. Fails if that has no such axis.
  int64_t axis(int64_t fallback) const { return checked_axis(int_attribute(node, "axis", fallback), input(0).rank()); }

  /// Reads a list that is an attribute in early opsets and an input in later ones. It is empty if the node has neither,
  /// and nothing if the input is no constant.
  std::optional<Ints> list(std::string_view attribute, int index) const {
    if (input_of(node, index).empty()) return ints_attribute(node, attribute).value_or(Ints());
    const std::optional<Tensor> values = constant(index);
    return values ? std::optional(to_ints(*values)) : input(index).fixed_content();
  }
};

}  // namespace onnx_rewrite
