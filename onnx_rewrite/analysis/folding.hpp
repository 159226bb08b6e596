// What the rules that compute with constants share.
#pragma once

#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {

using Tensors = std::vector<Tensor>;

/// A node whose operands are all constants.
struct ConstantNode {
  const NodeProto& node;
  const Operands& operands;
  Editor& editor;

  std::optional<Tensor> optional(size_t index) const {
    return index < operands.size() ? operands[index] : std::nullopt;
  }
  Tensor operator[](size_t index) const { return required(optional(index)); }

  /// A list that is an attribute in early opsets and an input in later ones.
  std::optional<Ints> list(std::string_view attribute, size_t index) const {
    const std::optional<Tensor> operand = optional(index);
    return operand ? to_ints(*operand) : ints_attribute(node, attribute);
  }

  [[nodiscard]] bool may_allocate(const Shape& shape, Type type) const {
    return editor.reserve_folding_bytes(required(element_count(shape)) * bytes_of(type));
  }
};

/// Gives no tensors for a node that is to stay, and fails on one that is invalid.
using FoldingRule = Tensors (*)(const ConstantNode&);

/// The rule may be null.
inline std::optional<Tensors> results_of(FoldingRule rule, const ConstantNode& op) {
  if (rule == nullptr) return std::nullopt;
  try {
    Tensors results = rule(op);
    return std::ssize(results) == op.node.output_size() ? std::optional(std::move(results)) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;  // It may be in a branch that never runs, so the runtime is left to refuse it.
  }
}

}  // namespace onnx_rewrite
