#pragma once

#include "onnx_rewrite/editor.hpp"

namespace onnx_rewrite {

/// Whether the node's operator changes its form between the two opsets.
bool changes_form(const NodeProto& node, int from, int to);

/// Rewrites the nodes that change their form, and nothing else. Functions that hold one must be inlined first.
void raise_opset(Editor& editor, int opset);

}  // namespace onnx_rewrite
