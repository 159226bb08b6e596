#pragma once

#include "onnx_rewrite/editor.hpp"

namespace onnx_rewrite {

/// Whether the node's operator changes its form between the two opsets, or ends.
bool is_affected_by_raising(const NodeProto& node, int from, int to);

/// Rewrites the nodes that are affected, and nothing else. Functions that hold one must be inlined first.
void raise_opset(Editor& editor, int opset);

}  // namespace onnx_rewrite
