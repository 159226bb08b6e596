#include "onnx_rewrite/graph/names.hpp"

#include <bit>
#include <utility>

namespace onnx_rewrite {

Names::Names(const ModelProto& model) {
  reserve(model.graph());
  for (const FunctionProto& function : model.functions()) reserve(function.node());
}

void Names::reserve(const GraphProto& graph) {
  for (const std::string& name : defined_names(graph)) {
    if (std::exchange(taken_[name].is_defined, true)) are_unique_ = false;
  }
  for (const auto& info : graph.value_info()) taken_.insert(info.name());
  for (const auto& output : graph.output()) taken_.insert(output.name());
  reserve(graph.node());
}

void Names::reserve(const Nodes& nodes) {
  for (const NodeProto& node : nodes) {
    taken_.insert(node.name());
    for (const std::string& input : node.input()) taken_.insert(input);
    for (const GraphProto* inner : subgraphs(node)) reserve(*inner);
  }
}

std::string Names::fresh(const std::string& preferred) {
  const auto [entry, was_free] = taken_.insert(preferred);
  if (was_free && !preferred.empty()) return preferred;
  for (int& number = entry.last_number;;) {
    std::string name = preferred + "_" + std::to_string(++number);
    if (taken_.insert(name).second) return name;
  }
}

std::string Names::fresh_for_copy(const std::string& source, const std::string& preferred) {
  std::string name = fresh(preferred);
  originals_.insert(name, original(source));
  return name;
}

const std::string& Names::original(const std::string& name) const {
  const std::string* found = originals_.find(name);
  return found != nullptr ? *found : name;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

void Names::make_unique(GraphProto& main) {
  if (std::exchange(are_unique_, true)) return;
  NameSet seen;
  for_each_graph(main, [&](GraphProto& graph) {
    const std::vector<std::string> own = defined_names(graph);
    Renames renames;
    for (const std::string& name : own) {
      if (seen.contains(name) && !renames.contains(name)) renames[name] = fresh_for_copy(name, name);
    }
    for (const std::string& name : own) seen.insert(renamed(name, renames));
    if (renames.empty()) return;
    for (NodeProto& node : *graph.mutable_node()) rename_values(node, renames);
    rename_declarations(graph, renames);
  });
}

void make_node_names_unique(GraphProto& main, Names& names) {
  for_each_graph(main, [&](GraphProto& graph) {
    NameMap<bool> seen(graph.node_size());
    for (NodeProto& node : *graph.mutable_node()) {
      if (!node.name().empty() && !seen.insert(node.name()).second) node.set_name(names.fresh(node.name()));
    }
  });
}

std::string short_name(const std::string& name) {
  constexpr size_t kLongest = 48;
  if (name.size() <= kLongest) return name;
  size_t start = name.size() - kLongest;
  while (start + 1 < name.size() && std::countl_one(static_cast<uint8_t>(name[start])) == 1) ++start;  // Whole UTF-8.
  return name.substr(start);
}

}  // namespace onnx_rewrite
