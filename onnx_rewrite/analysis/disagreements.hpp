#pragma once

// The sizes that ONNX infers otherwise than ONNX Runtime's kernels compute them. The runtime's optimizer goes by the
// inference, so even a Shape of such a value has no single answer.

#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

/// Forgets those sizes in what ONNX inferred for an output of the node, and sets `runtimes_disagree`.
void forget_sizes_that_runtimes_disagree_on(const NodeProto& node, Scope& scope, Fact& output);

}  // namespace onnx_rewrite
