#include "onnx_rewrite/graph/prune.hpp"

#include <algorithm>

namespace onnx_rewrite {

NameSet keep_needed(Nodes& nodes, NameSet wanted) {
  std::unordered_set<const NodeProto*> dead;
  for (int index = nodes.size() - 1; index >= 0; --index) {
    const NodeProto& node = nodes.Get(index);
    const auto is_wanted = [&](const std::string& name) { return wanted.contains(name); };
    const bool only_acts = std::ranges::all_of(node.output(), &std::string::empty);
    if (only_acts || std::ranges::any_of(node.output(), is_wanted)) {
      for (const std::string& name : node.output()) wanted.erase(name);  // Keeps the set small.
      for (std::string& name : reads(node)) wanted.insert(std::move(name));
    } else {
      dead.insert(&node);
    }
  }
  remove_where(nodes, [&](const NodeProto& node) { return dead.contains(&node); });
  return wanted;
}

void Pruner::note_what_is_unread(const GraphProto& graph) {
  for (std::string& name : defined_names(graph)) defined_before_.insert(std::move(name));
  NameSet read;
  for (const auto& output : graph.output()) read.insert(output.name());
  for (const NodeProto& node : graph.node()) {
    for (std::string& name : reads(node)) read.insert(std::move(name));
    for (const GraphProto* inner : subgraphs(node)) note_what_is_unread(*inner);
  }
  const auto is_read = [&](const std::string& name) { return read.contains(name); };
  for (const NodeProto& node : graph.node()) {
    if (std::ranges::none_of(node.output(), is_read)) unread_before_.insert(node.output().begin(), node.output().end());
  }
  for (const auto& initializer : graph.initializer()) {
    if (!is_read(initializer.name())) unread_before_.insert(initializer.name());
  }
}

void Pruner::prune(GraphProto& graph) const {
  for (NodeProto& node : *graph.mutable_node()) {
    for (GraphProto* inner : subgraphs(node)) prune(*inner);
  }
  NameSet wanted;
  for (const auto& output : graph.output()) wanted.insert(output.name());
  for (const auto& input : graph.input()) wanted.insert(input.name());
  for (std::string& name : defined_names(graph)) {
    if (unread_before_.contains(name)) wanted.insert(std::move(name));
  }
  wanted = keep_needed(*graph.mutable_node(), std::move(wanted));
  remove_where(*graph.mutable_initializer(), [&](const auto& tensor) { return !wanted.contains(tensor.name()); });

  if (graph.value_info().empty()) return;
  for (std::string& name : defined_names(graph)) wanted.insert(std::move(name));
  remove_where(*graph.mutable_value_info(), [&](const ValueInfoProto& info) {
    return defined_before_.contains(info.name()) && !wanted.contains(info.name());
  });
}

}  // namespace onnx_rewrite
