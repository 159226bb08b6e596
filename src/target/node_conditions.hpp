#pragma once

// The words of a restriction that speak of a node as a whole. docs/targets.md lists them.

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/common.hpp"

namespace scanify {

using NodeCondition = std::function<bool(const NodeProto&, Graph&)>;

/// It is null unless the text is such a word, such as "broadcasting".
NodeCondition node_condition(const std::string& text);

}  // namespace scanify
