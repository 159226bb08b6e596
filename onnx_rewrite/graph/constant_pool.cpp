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

void ConstantPool::place(Model& model) {
  const auto add_initializer = [&](GraphProto& graph, const std::string& name, const Tensor& tensor) {
    (*graph.add_initializer() = model.store(tensor)).set_name(name);
  };
  std::vector<std::string> large;  // In the order of first use, to keep the output repeatable.
  std::unordered_map<std::string, GraphPath> homes;
  NameSet copied;
  GraphPath root{model.proto.mutable_graph()};
  for_each_path(root, [&](const GraphPath& path) {
    Renames own;
    for (NodeProto& node : *path.back()->mutable_node()) {
      for (std::string& input : *node.mutable_input()) {
        const Tensor* tensor = find(input);
        if (tensor == nullptr) continue;
        if (tensor->byte_size() >= kLargeTensorBytes) {
          const auto [home, is_new] = homes.try_emplace(input, path);
          if (is_new) large.push_back(input);
          home->second.erase(std::ranges::mismatch(home->second, path).in1, home->second.end());
          continue;
        }
        if (!own.contains(input)) {
          own[input] = copied.insert(input).second ? input : names_.fresh(input);
          add_initializer(*path.back(), own[input], *tensor);
        }
        input = own[input];
      }
    }
  });
  for (const std::string& name : large) add_initializer(*homes[name].back(), name, *find(name));
  tensor_of_.clear();
  name_of_.clear();
}

}  // namespace onnx_rewrite
