// The nodes that have an importer.
#pragma once

#include "onnx_rewrite/graph/node.hpp"
#include "src/import/layer/layer.hpp"

namespace scanify {

inline bool is_recurrence(const NodeProto& node) { return is_layer(node) || is_any_op(node, {"Loop", "Scan"}); }

}  // namespace scanify
