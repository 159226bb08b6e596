#include "src/emit/native/layer_node.hpp"

#include "onnx_rewrite/graph/node.hpp"
#include "src/import/layer/attributes.hpp"

namespace scanify::native {

NodeProto layer_node(const Layer& layer, const Values& operands, NodeFactory& f) {
  NodeProto node;
  node.set_op_type(kLayerOperators.at(static_cast<size_t>(layer.cell)));
  node.set_name(f.fresh(node.op_type()));
  set_plain_attributes(node, layer);
  for (int at = 0; at < std::ssize(operands); ++at) {
    if (operands[at]) set_input(node, at, f.name_of(operands[at]));
  }
  const Fact x = f.fact(operands[0]);
  node.add_output(f.promise("Y", {layer.type, Sizes{x.dim(0), layer.directions(), x.dim(1), layer.hidden_size}}).name);
  for (int state = 0; state < layer.states(); ++state) {
    node.add_output(f.promise("Y_" + state_name(state), {layer.type, layer.state_shape(x.dim(1))}).name);
  }
  return node;
}

Obstacle obstacle_to(const NodeProto& node, const std::set<int>& read_outputs, const WhyNot& why_not, NodeFactory& f) {
  Nodes nodes;
  NodeProto& copy = *nodes.Add() = node;
  std::vector<std::string*> outputs;
  for (const int at : read_outputs) outputs.push_back(copy.mutable_output(at));
  Graph graph(f.scope(), nodes, outputs);
  return why_not(copy, graph);
}

}  // namespace scanify::native
