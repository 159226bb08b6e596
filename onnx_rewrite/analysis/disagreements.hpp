#pragma once

// The sizes that ONNX infers otherwise than ONNX Runtime's kernels compute them. The runtime's optimizer goes by the
// inference, so even a Shape of such a value has no single answer.

#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

/// Forgets those sizes in what ONNX inferred for an output of the node, and sets `runtimes_disagree`.
void forget_sizes_that_runtimes_disagree_on(const NodeProto& node, Scope& scope, Fact& output);

/// Whether the operator is one on which they may disagree at all.
bool may_be_inferred_wrongly(const NodeProto& node);

/// Whether the node itself brings about such a size, and does not just pass one on.
bool runtimes_disagree_on(const NodeProto& node, Scope& scope);

/// Whether the node is a pool with `ceil_mode` that gains no window by it, since any further one would start past the
/// data. ONNX counts that window before opset 22.
bool rounds_up_in_vain(const NodeProto& node, Scope& scope);

}  // namespace onnx_rewrite
