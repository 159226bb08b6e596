#pragma once

#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/common.hpp"

namespace scanify {

/// Whether ONNX Runtime makes a constant of the value as it loads the model. It never folds a DequantizeLinear.
bool folds_at_load(const std::string& name, Scope& scope, int nodes_left = 4);

/// What a node has under one of the names in its operator's specification: an attribute, an input or an output.
class NodeField {
 public:
  /// Stands for each of a node's inputs.
  static constexpr std::string_view kAnyInput = "operand";

  NodeField(const NodeProto& node, const std::string& name, Graph& graph);

  /// An attribute that differs from its default, an input that is given, or an output that is read.
  bool is_used() const;
  bool is_absent() const { return given_ == nullptr && inputs_.empty(); }
  /// Compares an attribute or its default, or a constant input. A list need only hold the value.
  bool equals(const std::string& text) const;
  bool any_input(const std::function<bool(const Fact&)>& holds) const;
  bool has_constant() const;
  bool has_variable() const;
  bool has_foldable() const;
  bool has_regrouped() const;
  bool comes_from(const std::string& op_type) const;
  /// The size of this axis, in each of its inputs.
  Sizes sizes(int64_t axis) const;
  /// Lists the numbers of an attribute, or of an input that is constant.
  std::vector<double> numbers() const;

 private:
  bool is_constant(const std::string& input) const;

  Graph& graph_;
  const AttributeProto* given_;
  OperatorForm::Attribute attribute_;
  std::vector<std::string> inputs_;
  bool is_read_ = false;
};

}  // namespace scanify
