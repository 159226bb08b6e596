#pragma once

#include "src/scan/scan.hpp"

namespace scanify {

/// Moves the body into a graph. That takes the states and then a step of each input, and returns the next states and
/// then a step of each output.
GraphProto body_graph(Scan& scan, NodeFactory& factory);

/// A node for the recurrence, which takes the initial states and gives the last states and then the outputs.
NodeProto recurrence_node(const std::string& op_type, const Scan& scan, NodeFactory& factory);

}  // namespace scanify
