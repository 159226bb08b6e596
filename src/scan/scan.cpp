#include "src/scan/scan.hpp"

#include <algorithm>

#include "onnx_rewrite/factory/copy.hpp"
#include "onnx_rewrite/graph/node.hpp"

namespace scanify {
namespace {

void describe_walk(NodeProto& node, const std::string& side, const std::vector<Scan::Sequence>& sequences) {
  Ints axes;
  Ints directions;
  for (const Scan::Sequence& sequence : sequences) {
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
  NameSet unclaimed;
  for (const NodeProto& node : scan.body) unclaimed.insert(node.output().begin(), node.output().end());
  *graph.mutable_node() = std::move(scan.body);

  // ONNX Runtime is silently wrong unless each output has a node of its own.
  const auto add_output = [&](const std::string& name, const Fact& fact) {
    const std::string own = unclaimed.erase(name) > 0 ? name : factory.fresh("copy");
    if (own != name) *graph.add_node() = make_node("Identity", {name}, own);
    *graph.add_output() = declare(own, fact);
  };
  for (const Scan::State& state : scan.states) {
    *graph.add_input() = declare(state.current, state.fact);
    add_output(state.next, state.fact);
  }
  for (const Scan::Sequence& input : scan.inputs) *graph.add_input() = declare(input.step, input.fact);
  for (const Scan::Sequence& output : scan.outputs) add_output(output.step, output.fact);
  return graph;
}

}  // namespace

std::string if_read(const std::string& name, Scope& scope) { return scope.readers(name) > 0 ? name : ""; }

Scan read_scan(const NodeProto& node, NodeFactory& factory) {
  const GraphProto& body = graph_attribute(node, "body");
  const int64_t scanned = int_attribute(node, "num_scan_inputs", 0);
  if (scanned < 1 || scanned > node.input_size() || body.input_size() != node.input_size() ||
      body.output_size() < std::max<int64_t>(node.output_size(), node.input_size() - scanned)) {
    fail("its body does not fit its inputs and outputs");
  }
  if (std::ranges::count(node.input(), "") > 0) fail("one of its inputs is missing");
  const int states = node.input_size() - static_cast<int>(scanned);
  Scope& scope = factory.scope();
  Renames renames;
  Scan scan;
  const auto fresh_input = [&](int at) { return renames[body.input(at).name()] = factory.fresh("input"); };
  for (int at = 0; at < states; ++at) {
    scan.states.push_back(
        {.initial = node.input(at), .current = fresh_input(at), .last = if_read(output_of(node, at), scope)});
  }
  for (int at = states; at < node.input_size(); ++at) {
    scan.inputs.push_back({.whole = node.input(at),
                           .step = fresh_input(at),
                           .axis = listed_int(node, "scan_input_axes", at - states),
                           .backward = listed_int(node, "scan_input_directions", at - states) != 0});
  }
  scan.body = fresh_copy(body, renames, factory);
  for (int at = 0; at < states; ++at) scan.states[at].next = renamed(body.output(at).name(), renames);
  for (int at = states; at < node.output_size(); ++at) {
    if (scope.readers(node.output(at)) == 0) continue;
    scan.outputs.push_back({.whole = node.output(at),
                            .step = renamed(body.output(at).name(), renames),
                            .axis = listed_int(node, "scan_output_axes", at - states),
                            .backward = listed_int(node, "scan_output_directions", at - states) != 0});
  }
  for (Scan::State& state : scan.states) state.fact = scope.fact(state.initial);
  for (auto* side : {&scan.inputs, &scan.outputs}) {
    for (Scan::Sequence& sequence : *side) sequence.fact = scope.fact(sequence.whole).step(sequence.axis);
  }
  return scan;
}

void emit_scan(Scan scan, NodeFactory& factory) {
  NodeProto node;
  node.set_op_type("Scan");
  node.set_name(factory.fresh("Scan"));
  for (const Scan::State& state : scan.states) {
    node.add_input(state.initial);
    node.add_output(state.last.empty() ? factory.fresh("unused") : state.last);
  }
  for (const Scan::Sequence& input : scan.inputs) node.add_input(input.whole);
  for (const Scan::Sequence& output : scan.outputs) node.add_output(output.whole);
  set_attribute(node, int_attr("num_scan_inputs", std::ssize(scan.inputs)));
  describe_walk(node, "input", scan.inputs);
  describe_walk(node, "output", scan.outputs);
  set_attribute(node, graph_attr("body", body_graph(scan, factory)));
  factory.add(std::move(node));
}

}  // namespace scanify
