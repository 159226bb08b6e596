#include "src/emit/emit_scan.hpp"

#include "onnx_rewrite/graph/node.hpp"

namespace scanify {
namespace {

void set_axes_and_directions(NodeProto& node, const std::string& side,
                             const std::vector<Scan::ScannedTensor>& sequences) {
  Ints axes;
  Ints directions;
  for (const Scan::ScannedTensor& sequence : sequences) {
    axes.push_back(sequence.axis);
    directions.push_back(sequence.backward ? 1 : 0);
  }
  const Ints plain(sequences.size(), 0);
  if (axes != plain) set_attribute(node, ints_attr("scan_" + side + "_axes", axes));
  if (directions != plain) set_attribute(node, ints_attr("scan_" + side + "_directions", directions));
}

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

}  // namespace

void emit_scan(Scan scan, NodeFactory& factory) {
  NodeProto node;
  node.set_op_type("Scan");
  node.set_name(factory.fresh("Scan"));
  for (const Scan::State& state : scan.states) {
    node.add_input(state.initial);
    node.add_output(state.last.empty() ? factory.fresh("unused") : state.last);
  }
  for (const Scan::ScannedTensor& input : scan.inputs) node.add_input(input.whole);
  for (const Scan::ScannedTensor& output : scan.outputs) node.add_output(output.whole);
  set_attribute(node, int_attr("num_scan_inputs", std::ssize(scan.inputs)));
  set_axes_and_directions(node, "input", scan.inputs);
  set_axes_and_directions(node, "output", scan.outputs);
  set_attribute(node, graph_attr("body", body_graph(scan, factory)));
  factory.add(std::move(node));
}

}  // namespace scanify
