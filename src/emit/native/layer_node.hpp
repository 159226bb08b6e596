#pragma once

#include <set>

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/import/layer/layer.hpp"

namespace scanify::native {

/// Why a runtime should not get the node, if there is a reason.
using WhyNot = std::function<Obstacle(const NodeProto&, Graph&)>;

/// The node of a layer with these operands. Its outputs are new values of the factory, which does not have the node
/// yet.
NodeProto layer_node(const Layer& layer, const Values& operands, NodeFactory& f);

/// Asks about such a node, given which of its outputs will be read.
Obstacle obstacle_to(const NodeProto& node, const std::set<int>& read_outputs, const WhyNot& why_not, NodeFactory& f);

}  // namespace scanify::native
