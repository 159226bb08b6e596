#pragma once

#include "onnx_rewrite/analysis/node_view.hpp"

namespace onnx_rewrite {

/// The equation of an Einsum, with one character for each axis. An ellipsis is written out in characters that are no
/// letters, and an implicit output is made explicit.
struct Einsum {
  std::vector<std::string> inputs;
  std::string output;
};

/// Fails if the rank of an operand is unknown.
Einsum read_einsum(const NodeView& op);

/// Whether the ellipses of an Einsum stand for different numbers of axes in different operands.
bool has_unequal_ellipses(const NodeProto& node, const std::vector<Fact>& inputs);

}  // namespace onnx_rewrite
