#include "onnx_rewrite/rewrite/rewrite.hpp"

#include <algorithm>
#include <map>

#include "onnx_rewrite/analysis/infer.hpp"
#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/graph/node.hpp"

namespace onnx_rewrite {
namespace {

std::string attribute_holding(const NodeProto& node, const GraphProto* graph) {
  for (const AttributeProto& attribute : node.attribute()) {
    if (&attribute.g() == graph) return attribute.name();
  }
  return "graphs";
}

void rewrite_graph(GraphProto& graph, Scope& scope, const std::string& location, bool is_conditional,
                   const Rewrite& rewrite) {
  std::map<int, Nodes> replacements;
  for (int index = 0; index < graph.node_size(); ++index) {
    NodeProto& node = *graph.mutable_node(index);
    for (GraphProto* inner : subgraphs(node)) {
      Scope inner_scope(scope, *inner, subgraph_inputs(node, scope));
      rewrite_graph(*inner, inner_scope, location_of(*inner, node, location), is_conditional || !is_op(node, "Scan"),
                    rewrite);
    }
    if (std::optional<Nodes> nodes = rewrite({node, scope, location, is_conditional})) {
      for (const NodeProto& added : replacements[index] = *std::move(nodes)) scope.learn(added);
    }
  }
  if (replacements.empty()) return;
  Nodes spliced;
  for (int index = 0; index < graph.node_size(); ++index) {
    if (const auto found = replacements.find(index); found != replacements.end()) {
      for (NodeProto& node : found->second) spliced.Add(std::move(node));
    } else {
      spliced.Add(std::move(*graph.mutable_node(index)));
    }
  }
  graph.mutable_node()->Swap(&spliced);
}

}  // namespace

std::string location_of(const GraphProto& subgraph, const NodeProto& owner, const std::string& outer_location) {
  return fmt::format("{}{}{}/{}", outer_location, outer_location.empty() ? "" : "/", label_of(owner),
                     attribute_holding(owner, &subgraph));
}

bool is_read(const Site& site) {
  return std::ranges::any_of(site.node.output(), [&](const std::string& name) { return site.scope.readers(name) > 0; });
}

void rewrite_nodes(Scope& scope, const Rewrite& rewrite) {
  rewrite_graph(scope.editor().graph(), scope, "", false, rewrite);
}

}  // namespace onnx_rewrite
