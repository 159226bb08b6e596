#include "src/import/import_scan.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/infer.hpp"
#include "onnx_rewrite/factory/copy.hpp"
#include "onnx_rewrite/graph/node.hpp"

namespace scanify {
namespace {

/// ONNX Runtime needs the type and rank of what a body returns, and behind another domain's operator only the body's
/// declaration has them. Its sizes may be stale.
Fact or_as_declared(Fact inferred, const ValueInfoProto& info) {
  const Fact declared = declared_fact(info);
  if (inferred.type == Type::unknown) inferred.type = declared.type;
  if (!inferred.shape && declared.shape) inferred.shape = Sizes(declared.rank());
  inferred.content.reset();
  return inferred;
}

}  // namespace

int count_states(const NodeProto& node) {
  const GraphProto& body = graph_attribute(node, "body");
  const int64_t scanned = int_attribute(node, "num_scan_inputs", 0);
  if (scanned < 1 || scanned > node.input_size() || body.input_size() != node.input_size() ||
      body.output_size() < std::max<int64_t>(node.output_size(), node.input_size() - scanned)) {
    fail("its body does not fit its inputs and outputs");
  }
  return node.input_size() - static_cast<int>(scanned);
}

Scan import_scan(const Site& site, NodeFactory& factory) {
  const NodeProto& node = site.node;
  Graph& graph = site.graph;
  const GraphProto& body = graph_attribute(node, "body");
  const int states = count_states(node);
  if (std::ranges::count(node.input(), "") > 0) fail("one of its inputs is missing");

  Scan scan;
  scan.steps = scan_length(node, graph);
  Renames renames;
  const auto fresh_input = [&](int at) {
    return renames[body.input(at).name()] = factory.fresh_for_copy(body.input(at).name());
  };
  for (int at = 0; at < states; ++at) {
    const Fact fact = or_as_declared(graph.fact(node.input(at)), body.input(at));
    scan.states.push_back({.initial = node.input(at),
                           .current = fresh_input(at),
                           .last = graph.is_read(output_of(node, at)) ? node.output(at) : "",
                           .fact = fact,
                           .name = factory.editor().names().original(body.input(at).name())});
  }
  for (int at = states; at < node.input_size(); ++at) {
    const int64_t axis = listed_int(node, "scan_input_axes", at - states);
    scan.inputs.push_back({.whole = node.input(at),
                           .step = fresh_input(at),
                           .fact = or_as_declared(graph.fact(node.input(at)).step(axis), body.input(at)),
                           .axis = axis,
                           .backward = listed_int(node, "scan_input_directions", at - states) != 0});
  }
  scan.body = fresh_copy(body, renames, factory);
  for (int at = 0; at < states; ++at) scan.states[at].next = renamed(body.output(at).name(), renames);
  for (int at = states; at < node.output_size(); ++at) {
    if (!graph.is_read(node.output(at))) continue;
    const int64_t axis = listed_int(node, "scan_output_axes", at - states);
    scan.outputs.push_back({.whole = node.output(at),
                            .step = renamed(body.output(at).name(), renames),
                            .fact = or_as_declared(graph.fact(node.output(at)).step(axis), body.output(at)),
                            .axis = axis,
                            .backward = listed_int(node, "scan_output_directions", at - states) != 0});
  }
  return scan;
}

}  // namespace scanify
