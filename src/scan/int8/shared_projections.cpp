#include "src/scan/int8/shared_projections.hpp"

#include <set>

#include "onnx_rewrite/factory/copy.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/graph/order.hpp"

namespace scanify {

bool has_other_readers(const std::string& name, const Site& site) {
  if (site.graph.producer(name) == nullptr) return false;  // The importer has made it.
  if (!site.graph.defines(name)) return true;
  NameSet seen{""};
  for (std::vector<std::string> pending{name}; !pending.empty();) {
    const std::string next = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(next).second) continue;
    if (site.graph.is_output(next)) return true;
    for (const NodeProto* reader : site.graph.consumers(next)) {
      if (reader == &site.node || is_any_op(*reader, {"Shape", "Size"})) continue;
      if (traits_of(*reader).elements == Elements::computed) return true;
      pending.insert(pending.end(), reader->output().begin(), reader->output().end());
    }
  }
  return false;
}

void reroute_inputs(Scan& scan, const WeightProducts& products, Renames replacements, NodeFactory& outer) {
  Nodes between;
  std::set<const NodeProto*> seen;
  for (const std::string& name : products.behind_projections) {
    const NodeProto* node = outer.scope().producer(name);
    if (seen.insert(node).second) *between.Add() = *node;
  }
  sort_nodes(between);
  for (NodeProto& node : fresh_copy(between, replacements, outer)) outer.add(std::move(node));
  for (Scan::ScannedTensor& input : scan.inputs) input.whole = renamed(input.whole, replacements);
  scan.is_not_padding = renamed(scan.is_not_padding, replacements);
}

}  // namespace scanify
