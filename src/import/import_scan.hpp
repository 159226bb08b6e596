#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/scan/scan.hpp"

namespace scanify {

/// How many inputs of a Scan node are states. Fails if the node does not fit its body.
int count_states(const NodeProto& node);

/// Takes a Scan node apart, leaving out the outputs that nobody reads. Fails on an invalid node.
Scan import_scan(const Site& site, NodeFactory& factory);

}  // namespace scanify
