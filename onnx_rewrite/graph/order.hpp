#pragma once

#include "onnx_rewrite/proto.hpp"

namespace onnx_rewrite {

/// Puts each node after those it reads, at every depth; a graph that is in order stays as it is.
/// Fails on a cycle, on a value that is defined twice, and past the nesting limit.
void sort_nodes(GraphProto& graph);
/// The same for one list, without the subgraphs. No node changes its address.
void sort_nodes(Nodes& nodes);

}  // namespace onnx_rewrite
