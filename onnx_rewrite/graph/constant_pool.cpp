#include "onnx_rewrite/graph/constant_pool.hpp"

#include <algorithm>
#include <map>

#include "onnx_rewrite/graph/node.hpp"

namespace onnx_rewrite {
namespace {

/// The graphs around a node that may own its constants, from the main graph inwards. A branch may not: ONNX Runtime
/// loses the initializers of an If that it folds.
using Owners = std::vector<GraphProto*>;

void for_each_input(GraphProto& graph, const Owners& owners,
                    const std::function<void(std::string& input, const Owners&)>& visit) {
  for (NodeProto& node : *graph.mutable_node()) {
    for (std::string& input : *node.mutable_input()) visit(input, owners);
  }
  for (NodeProto& node : *graph.mutable_node()) {
    for (GraphProto* inner : subgraphs(node)) {
      Owners inner_owners = owners;
      if (!is_op(node, "If")) inner_owners.push_back(inner);
      for_each_input(*inner, inner_owners, visit);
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
  std::map<std::pair<const Tensor*, const GraphProto*>, std::string> small_copies;
  std::unordered_set<const Tensor*> copied;
  std::vector<std::string> large;  // In the order of first use, to keep the output repeatable.
  std::unordered_map<std::string, Owners> shared_owners;
  GraphProto& graph = *model.proto.mutable_graph();
  for_each_input(graph, {&graph}, [&](std::string& input, const Owners& owners) {
    const Tensor* tensor = find(input);
    if (tensor == nullptr) return;
    if (tensor->byte_size() >= kLargeTensorBytes) {
      const auto [shared, is_new] = shared_owners.try_emplace(input, owners);
      if (is_new) large.push_back(input);
      shared->second.erase(std::ranges::mismatch(shared->second, owners).in1, shared->second.end());
      return;
    }
    std::string& copy = small_copies[{tensor, owners.back()}];
    if (copy.empty()) {
      copy = copied.insert(tensor).second ? input : names_.fresh(input);
      model.add_initializer(*owners.back(), copy, *tensor);
    }
    input = copy;
  });
  for (const std::string& name : large) model.add_initializer(*shared_owners[name].back(), name, *find(name));
  tensor_of_.clear();
  name_of_.clear();
}

}  // namespace onnx_rewrite
