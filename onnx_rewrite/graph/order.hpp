#pragma once

#include "onnx_rewrite/graph/walk.hpp"
#include "onnx_rewrite/proto.hpp"

namespace onnx_rewrite {

/// Puts each node after those it reads, at every depth; a graph that is in order stays as it is.
/// Fails on a cycle, on a value that is defined twice, and past the nesting limit.
void sort_nodes(GraphProto& graph, int deepest = kMaxNesting);
/// Sorts one list of nodes, and not their subgraphs. No node changes its address.
void sort_nodes(Nodes& nodes);

/// Fails if a value that only a subgraph defines is read outside it. Moving its node out would then make a cycle.
void require_no_read_into_a_subgraph(const GraphProto& main);

}  // namespace onnx_rewrite
