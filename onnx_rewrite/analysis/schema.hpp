#pragma once

// What the ONNX library knows about operators.

#include "onnx_rewrite/analysis/scope.hpp"

#include <set>

namespace onnx_rewrite {

int newest_opset();

/// The opset in which the node's operator took the form that it has in `opset`, or 0 if it has none there.
int form_since(const NodeProto& node, int opset);

inline bool changes_form(const NodeProto& node, int from, int to) {
  return form_since(node, from) != form_since(node, to);
}

/// What an operator takes and gives at one opset, by name.
struct OperatorForm {
  struct Attribute {
    AttributeProto::AttributeType type = AttributeProto::UNDEFINED;
    std::optional<AttributeProto> value;  // Its default.

    bool is_default(const AttributeProto& given) const;
  };

  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes;
};

/// The standard operators of all opsets.
std::set<std::string> all_operators();
/// It is null unless there is such a standard operator.
const OperatorForm* form_of(const std::string& op_type, int opset);

/// Whether it is a standard node without one of the inputs that its operator requires.
bool lacks_an_operand(const NodeProto& node, int opset);
/// Why a standard node is not valid at the opset, with its operands' types.
std::optional<std::string> schema_fault(const NodeProto& node, Scope& scope, int opset);

/// Runs ONNX's inference on one node. It gives none if it has no answer.
std::vector<Fact> infer_by_schema(const NodeProto& node, const std::vector<Fact>& inputs, Scope& scope);
/// What that inference finds wrong with the shapes of the node's inputs, as a runtime does when it loads a model.
std::optional<std::string> shape_fault(const NodeProto& node, Scope& scope);

}  // namespace onnx_rewrite
