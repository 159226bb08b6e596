#include "src/emit/emit_scan.hpp"

#include "onnx_rewrite/graph/node.hpp"
#include "src/emit/body_graph.hpp"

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

}  // namespace

std::string emit_scan(Scan scan, NodeFactory& factory) {
  NodeProto node = recurrence_node("Scan", scan, factory);
  for (const Scan::ScannedTensor& input : scan.inputs) node.add_input(input.whole);
  set_attribute(node, int_attr("num_scan_inputs", std::ssize(scan.inputs)));
  set_axes_and_directions(node, "input", scan.inputs);
  set_axes_and_directions(node, "output", scan.outputs);
  set_attribute(node, graph_attr("body", body_graph(scan, factory)));
  std::string name = node.name();
  factory.add(std::move(node));
  return name;
}

}  // namespace scanify
