#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"

namespace onnx_rewrite {

/// An Identity, or a Dropout in inference mode whose mask nobody reads.
bool is_a_copy(const NodeProto& node, Graph& graph);

}  // namespace onnx_rewrite
