#pragma once

// What the ONNX library knows about operators.

#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

int newest_opset();

/// The opset in which the node's operator took the form that it has in `opset`, or 0 if it has none there.
int form_since(const NodeProto& node, int opset);

inline bool changes_form(const NodeProto& node, int from, int to) {
  return form_since(node, from) != form_since(node, to);
}

/// Runs ONNX's inference on one node. None if it has no answer.
std::vector<Fact> infer_by_schema(const NodeProto& node, const std::vector<Fact>& inputs, Scope& scope);

}  // namespace onnx_rewrite
