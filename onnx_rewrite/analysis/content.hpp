#pragma once

// Follows the integer arithmetic that exporters compute shapes with.

#include "onnx_rewrite/analysis/fact.hpp"
#include "onnx_rewrite/editor.hpp"

namespace onnx_rewrite {

/// The content of the node's outputs, or none.
std::vector<Tensor> infer_content(const NodeProto& node, const std::vector<Fact>& inputs, Editor& editor);

/// Of numbers or symbols.
int64_t product(int64_t a, int64_t b);

}  // namespace onnx_rewrite
