#include "onnx_rewrite/graph/names.hpp"

#include <bit>
#include <memory_resource>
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
  for (const auto& info : graph.value_info()) taken_.try_emplace(info.name());
  for (const auto& output : graph.output()) taken_.try_emplace(output.name());
  reserve(graph.node());
}

void Names::reserve(const Nodes& nodes) {
  for (const NodeProto& node : nodes) {
    taken_.try_emplace(node.name());
    for (const std::string& input : node.input()) taken_.try_emplace(input);
    for (const GraphProto* inner : subgraphs(node)) reserve(*inner);
  }
}

std::string Names::fresh(const std::string& preferred) {
  const auto [entry, was_free] = taken_.try_emplace(preferred);
  if (was_free && !preferred.empty()) return preferred;
  for (int& number = entry->second.last_number;;) {
    std::string name = preferred + "_" + std::to_string(++number);
    if (taken_.try_emplace(name).second) return name;
  }
}

std::string Names::fresh_for_copy(const std::string& source, const std::string& preferred) {
  std::string name = fresh(preferred);
  const auto& [source_name, entry] = *taken_.try_emplace(source).first;
  taken_[name].original = entry.original != nullptr ? entry.original : &source_name;
  return name;
}

const std::string& Names::original(const std::string& name) const {
  const auto found = taken_.find(name);
  const bool is_copy = found != taken_.end() && found->second.original != nullptr;
  return is_copy ? *found->second.original : name;  // NOLINT(bugprone-return-const-ref-from-parameter)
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
    std::pmr::monotonic_buffer_resource memory;
    std::pmr::unordered_set<std::string_view> seen(graph.node_size(), &memory);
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
