#include "src/emit/body_graph.hpp"

#include "onnx_rewrite/graph/node.hpp"

namespace scanify {

GraphProto body_graph(Scan& scan, NodeFactory& factory) {
  GraphProto graph;
  graph.set_name(factory.fresh("step"));
  NameSet not_yet_returned;
  for (const NodeProto& node : scan.body) not_yet_returned.insert(node.output().begin(), node.output().end());
  *graph.mutable_node() = std::move(scan.body);

  // ONNX Runtime is silently wrong unless each output has a node of its own.
  const auto add_output = [&](const std::string& name, const Fact& fact) {
    const std::string own = not_yet_returned.erase(name) > 0 ? name : factory.fresh("copy");
    if (own != name) *graph.add_node() = make_node("Identity", {name}, own);
    *graph.add_output() = declare(own, fact);
  };
  for (const Scan::State& state : scan.states) {
    *graph.add_input() = declare(state.current, state.fact);
    add_output(state.next, state.fact);
  }
  for (const Scan::ScannedTensor& input : scan.inputs) *graph.add_input() = declare(input.step, input.fact);
  for (const Scan::ScannedTensor& output : scan.outputs) add_output(output.step, output.fact);
  return graph;
}

NodeProto recurrence_node(const std::string& op_type, const Scan& scan, NodeFactory& factory) {
  NodeProto node;
  node.set_op_type(op_type);
  node.set_name(factory.fresh(op_type));
  for (const Scan::State& state : scan.states) {
    node.add_input(state.initial);
    node.add_output(state.last.empty() ? factory.fresh("unused") : state.last);
  }
  for (const Scan::ScannedTensor& output : scan.outputs) node.add_output(output.whole);
  return node;
}

}  // namespace scanify
