#include "onnx_rewrite/graph/walk.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/name_map.hpp"
#include "onnx_rewrite/graph/node.hpp"

namespace onnx_rewrite {
namespace {

template <class Visit>
void for_each_defined_name(const GraphProto& graph, Visit visit) {
  for (const auto& input : graph.input()) visit(input.name());
  for (const auto& initializer : graph.initializer()) visit(initializer.name());
  for (const auto& sparse : graph.sparse_initializer()) visit(sparse.values().name());
  for (const NodeProto& node : graph.node()) std::ranges::for_each(node.output(), visit);
}

}  // namespace

std::vector<const GraphProto*> subgraphs(const NodeProto& node) {
  std::vector<const GraphProto*> graphs;
  for (const AttributeProto& attribute : node.attribute()) {
    if (attribute.has_g()) graphs.push_back(&attribute.g());
    for (const GraphProto& graph : attribute.graphs()) graphs.push_back(&graph);
  }
  return graphs;
}

std::vector<GraphProto*> subgraphs(NodeProto& node) {
  std::vector<GraphProto*> graphs;
  for (AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.has_g()) graphs.push_back(attribute.mutable_g());
    for (GraphProto& graph : *attribute.mutable_graphs()) graphs.push_back(&graph);
  }
  return graphs;
}

void for_each_node(const Nodes& nodes, const std::function<void(const NodeProto&)>& visit) {
  for (const NodeProto& node : nodes) {
    visit(node);
    for (const GraphProto* graph : subgraphs(node)) for_each_node(graph->node(), visit);
  }
}

void for_each_graph(GraphProto& graph, const std::function<void(GraphProto&)>& visit) {
  visit(graph);
  for (NodeProto& node : *graph.mutable_node()) {
    for (GraphProto* inner : subgraphs(node)) for_each_graph(*inner, visit);
  }
}

int64_t count_nodes(const Nodes& nodes) {
  int64_t count = 0;
  for_each_node(nodes, [&](const NodeProto&) { ++count; });
  return count;
}

bool any_node(const Nodes& nodes, const std::function<bool(const NodeProto&)>& holds) {
  return std::ranges::any_of(nodes, [&](const NodeProto& node) {
    const auto holds_inside = [&](const GraphProto* graph) { return any_node(graph->node(), holds); };
    return holds(node) || std::ranges::any_of(subgraphs(node), holds_inside);
  });
}

bool has_op(const Nodes& nodes, std::string_view op_type) {
  return any_node(nodes, [&](const NodeProto& node) { return is_op(node, op_type); });
}

std::vector<std::string> defined_names(const GraphProto& graph) {
  std::vector<std::string> names;
  for_each_defined_name(graph, [&](const std::string& name) {
    if (!name.empty()) names.push_back(name);
  });
  return names;
}

std::vector<std::string> reads(const NodeProto& node) {
  std::vector<std::string> names;
  for_each_read(node, [&](const std::string& name) { names.push_back(name); });
  return names;
}

void for_each_read(const NodeProto& node, const std::function<void(const std::string&)>& visit) {
  for (const std::string& input : node.input()) {
    if (!input.empty()) visit(input);
  }
  for (const GraphProto* graph : subgraphs(node)) {
    NameMap<bool> seen(2 * static_cast<size_t>(graph->node_size()));
    for_each_defined_name(*graph, [&](const std::string& name) { seen.insert(name); });
    const std::function<void(const std::string&)> visit_if_outer = [&](const std::string& name) {
      if (!name.empty() && seen.insert(name).second) visit(name);
    };
    for (const NodeProto& inner : graph->node()) for_each_read(inner, visit_if_outer);
    for (const auto& output : graph->output()) visit_if_outer(output.name());
  }
}

const std::string& renamed(const std::string& name, const Renames& renames) {
  const auto found = renames.find(name);
  return found != renames.end() ? found->second : name;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

void rename_values(NodeProto& node, const Renames& renames) {
  for (std::string& input : *node.mutable_input()) input = renamed(input, renames);
  for (std::string& output : *node.mutable_output()) output = renamed(output, renames);
  for (GraphProto* graph : subgraphs(node)) {
    for (NodeProto& inner : *graph->mutable_node()) rename_values(inner, renames);
    rename_declarations(*graph, renames);
  }
}

void rename_outer_value(NodeProto& node, const std::string& from, const std::string& to) {
  for (GraphProto* graph : subgraphs(node)) {
    bool has_its_own = false;
    for_each_defined_name(*graph, [&](const std::string& name) { has_its_own = has_its_own || name == from; });
    if (has_its_own) continue;
    for (NodeProto& inner : *graph->mutable_node()) {
      std::ranges::replace(*inner.mutable_input(), from, to);
      rename_outer_value(inner, from, to);
    }
    rename_declarations(*graph, {{from, to}});
  }
}

void rename_declarations(GraphProto& graph, const Renames& renames) {
  const auto rename = [&](auto& item) { item.set_name(renamed(item.name(), renames)); };
  for (auto* infos : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
    for (ValueInfoProto& info : *infos) rename(info);
  }
  for (TensorProto& tensor : *graph.mutable_initializer()) rename(tensor);
  for (auto& sparse : *graph.mutable_sparse_initializer()) rename(*sparse.mutable_values());
}

}  // namespace onnx_rewrite
