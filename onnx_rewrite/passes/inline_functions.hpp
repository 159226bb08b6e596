#pragma once

#include "onnx_rewrite/editor.hpp"

namespace onnx_rewrite {

/// Where an inlined node came from.
struct Origin {
  std::string function;
  std::string label;
};

struct Inlined {
  std::unordered_map<std::string, Origin> origins;  // The key is the node's new label.
  std::vector<std::string> uncalled;                // Functions that were removed because nothing calls them.
};

/// Replaces the calls of each function that holds a `wanted` node, itself or through its calls, and removes it.
Inlined inline_functions(Editor& editor, const std::function<bool(const NodeProto&)>& wanted);

}  // namespace onnx_rewrite
