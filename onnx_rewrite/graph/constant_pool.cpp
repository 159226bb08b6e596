#include "onnx_rewrite/graph/constant_pool.hpp"

#include <algorithm>

namespace onnx_rewrite {
namespace {

using GraphPath = std::vector<GraphProto*>;  // From the main graph inwards.

void for_each_path(GraphPath& path, const std::function<void(const GraphPath&)>& visit) {
  visit(path);
  for (NodeProto& node : *path.back()->mutable_node()) {
    for (GraphProto* inner : subgraphs(node)) {
      path.push_back(inner);
      for_each_path(path, visit);
      path.pop_back();
    }
  }
}

}  // namespace

std::string ConstantPool::add(const Tensor& tensor, const std::string& wish) {
  const auto [entry, is_new] = name_of_.try_emplace(tensor);
  if (is_new) {
    entry->second = names_.fresh(wish);
    tensor_of_[entry->second] = &entry->first;
  }
  return entry->second;
}

const Tensor* ConstantPool::find(const std::string& name) const {
  const auto found = tensor_of_.find(name);
  return found != tensor_of_.end() ? found->second : nullptr;
}

void ConstantPool::place_small(Model& model) {
  std::unordered_set<const Tensor*> copied;
  for_each_graph(*model.proto.mutable_graph(), [&](GraphProto& graph) {
    Renames own;
    for (NodeProto& node : *graph.mutable_node()) {
      for (std::string& input : *node.mutable_input()) {
        const Tensor* tensor = find(input);
        if (tensor == nullptr || tensor->byte_size() >= kLargeTensorBytes) continue;
        if (!own.contains(input)) {
          own[input] = copied.insert(tensor).second ? input : names_.fresh(input);
          model.add_initializer(graph, own[input], *tensor);
        }
        input = own[input];
      }
    }
  });
}

void ConstantPool::place_large(Model& model) const {
  std::vector<std::string> names;  // In the order of first use, to keep the output repeatable.
  std::unordered_map<std::string, GraphPath> homes;
  GraphPath root{model.proto.mutable_graph()};
  for_each_path(root, [&](const GraphPath& path) {
    for (const NodeProto& node : path.back()->node()) {
      for (const std::string& input : node.input()) {
        const Tensor* tensor = find(input);
        if (tensor == nullptr || tensor->byte_size() < kLargeTensorBytes) continue;
        const auto [home, is_new] = homes.try_emplace(input, path);
        if (is_new) names.push_back(input);
        home->second.erase(std::ranges::mismatch(home->second, path).in1, home->second.end());
      }
    }
  });
  for (const std::string& name : names) model.add_initializer(*homes[name].back(), name, *find(name));
}

void ConstantPool::place(Model& model) {
  place_small(model);
  const auto is_large = [](const auto& entry) { return entry.first.byte_size() >= kLargeTensorBytes; };
  if (std::ranges::any_of(name_of_, is_large)) place_large(model);
  tensor_of_.clear();
  name_of_.clear();
}

}  // namespace onnx_rewrite
