#include "onnx_rewrite/factory/copy.hpp"

#include "onnx_rewrite/graph/node.hpp"

namespace onnx_rewrite {
namespace {

void refresh(NodeProto& node, Renames& renames, NodeFactory& factory);

void refresh(GraphProto& graph, Renames& renames, NodeFactory& factory) {
  Renames shadowed;
  for (const std::string& name : defined_names(graph)) {
    if (shadowed.emplace(name, renamed(name, renames)).second) renames[name] = factory.fresh_for_copy(name);
  }
  for (NodeProto& node : *graph.mutable_node()) refresh(node, renames, factory);
  rename_declarations(graph, renames);
  for (const auto& [name, outer] : shadowed) renames[name] = outer;
}

void refresh(NodeProto& node, Renames& renames, NodeFactory& factory) {
  const bool named_after_output = node.name() == output_of(node, 0);
  for (std::string& input : *node.mutable_input()) input = renamed(input, renames);
  for (std::string& output : *node.mutable_output()) output = renamed(output, renames);
  if (!node.name().empty()) node.set_name(named_after_output ? node.output(0) : factory.fresh_for_copy(node.name()));
  for (GraphProto* graph : subgraphs(node)) refresh(*graph, renames, factory);
}

NodeProto constant_node(const std::string& name, const std::string& attribute_name,
                        AttributeProto::AttributeType type) {
  NodeProto node = make_node("Constant", {}, name);
  AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(attribute_name);
  attribute.set_type(type);
  return node;
}

}  // namespace

Nodes fresh_copy(const Nodes& nodes, Renames& renames, NodeFactory& factory) {
  Nodes copies = nodes;
  for (const NodeProto& node : nodes) {
    for (const std::string& output : node.output()) {
      if (!output.empty()) renames[output] = factory.fresh_for_copy(output);
    }
  }
  for (NodeProto& node : copies) refresh(node, renames, factory);
  return copies;
}

Nodes fresh_constants(const GraphProto& graph, Renames& renames, NodeFactory& factory) {
  Nodes nodes;
  for (const TensorProto& initializer : graph.initializer()) {
    if (const std::optional<Tensor> tensor = factory.editor().model().read(initializer)) {
      renames[initializer.name()] = factory.editor().constants().add(*tensor, initializer.name());
    } else {
      NodeProto& node = *nodes.Add() = constant_node(initializer.name(), "value", AttributeProto::TENSOR);
      *node.mutable_attribute(0)->mutable_t() = initializer;
    }
  }
  for (const auto& sparse : graph.sparse_initializer()) {
    NodeProto& node = *nodes.Add() =
        constant_node(sparse.values().name(), "sparse_value", AttributeProto::SPARSE_TENSOR);
    *node.mutable_attribute(0)->mutable_sparse_tensor() = sparse;
  }
  return fresh_copy(nodes, renames, factory);
}

Nodes fresh_copy(const GraphProto& graph, Renames& renames, NodeFactory& factory) {
  Nodes nodes = fresh_constants(graph, renames, factory);
  for (NodeProto& node : fresh_copy(graph.node(), renames, factory)) nodes.Add(std::move(node));
  return nodes;
}

}  // namespace onnx_rewrite
