// Follows the integer arithmetic that exporters compute shapes with.
#pragma once

#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

/// The elements of a small integer tensor, row by row.
struct Content {
  Shape shape;
  Sizes elements;
};

/// The content of the node's outputs, or none.
std::vector<Content> infer_content(const NodeProto& node, const std::vector<Fact>& inputs, Scope& scope);

}  // namespace onnx_rewrite
