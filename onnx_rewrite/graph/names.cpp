#include "onnx_rewrite/graph/names.hpp"

#include <bit>

namespace onnx_rewrite {

Names::Names(const ModelProto& model) {
  reserve(model.graph());
  for (const FunctionProto& function : model.functions()) reserve(function.node());
}

void Names::reserve(const GraphProto& graph) {
  for (const std::string& name : defined_names(graph)) taken_.emplace(name, 1);
  for (const auto& info : graph.value_info()) taken_.emplace(info.name(), 1);
  for (const auto& output : graph.output()) taken_.emplace(output.name(), 1);
  reserve(graph.node());
}

void Names::reserve(const Nodes& nodes) {
  for (const NodeProto& node : nodes) {
    taken_.emplace(node.name(), 1);
    for (const std::string& input : node.input()) taken_.emplace(input, 1);
    for (const GraphProto* inner : subgraphs(node)) reserve(*inner);
  }
}

std::string Names::fresh(const std::string& wish) {
  const auto [entry, was_free] = taken_.emplace(wish, 1);
  if (was_free && !wish.empty()) return wish;
  for (int& number = entry->second;;) {
    std::string name = wish + "_" + std::to_string(++number);
    if (taken_.emplace(name, 1).second) return name;
  }
}

std::string short_name(const std::string& name) {
  constexpr size_t kLongest = 48;
  if (name.size() <= kLongest) return name;
  size_t start = name.size() - kLongest;
  while (start + 1 < name.size() && std::countl_one(static_cast<uint8_t>(name[start])) == 1) ++start;  // Whole UTF-8.
  return name.substr(start);
}

}  // namespace onnx_rewrite
