#include "onnx_rewrite/graph/constant_pool.hpp"

#include <algorithm>
#include <deque>

#include <utility>
#include "onnx_rewrite/graph/node.hpp"

namespace onnx_rewrite {
namespace {

struct Owner {
  GraphProto& graph;
  std::unordered_map<const Tensor*, const std::string*> small_copies;  // Its own name for each that it holds.
};

/// The graphs around a node that may own its constants, from the main graph inwards: all but the branches of an If.
using Owners = std::vector<Owner*>;

void for_each_input(GraphProto& graph, const Owners& owners, std::deque<Owner>& all_owners,
                    const std::function<void(std::string& input, const Owners&)>& visit) {
  for (NodeProto& node : *graph.mutable_node()) {
    for (std::string& input : *node.mutable_input()) visit(input, owners);
  }
  for (NodeProto& node : *graph.mutable_node()) {
    for (GraphProto* inner : subgraphs(node)) {
      Owners inner_owners = owners;
      if (!is_op(node, "If")) inner_owners.push_back(&all_owners.emplace_back(Owner{*inner}));
      for_each_input(*inner, inner_owners, all_owners, visit);
    }
  }
}

}  // namespace

std::string ConstantPool::add(const Tensor& tensor, const std::string& preferred) {
  const auto [entry, is_new] = name_of_.try_emplace(tensor);
  if (is_new) {
    entry->second = names_.fresh(preferred);
    entries_[entry->second] = &entry->first;
  }
  return entry->second;
}

const Tensor* ConstantPool::find(const std::string& name) const {
  const Tensor* const* found = entries_.find(name);
  return found != nullptr ? *found : nullptr;
}

void ConstantPool::place(Model& model) {
  add_initializers(model, names_);
  entries_.clear();
  name_of_.clear();
}

void ConstantPool::place_in_copy(Model& copy) const {
  Names names(copy.proto);
  add_initializers(copy, names);
}

void ConstantPool::add_initializers(Model& model, Names& names) const {
  std::unordered_set<const Tensor*> placed;
  std::vector<std::string> large;  // In the order of first use, to keep the output repeatable.
  std::unordered_map<std::string, Owners> shared_owners;
  GraphProto& graph = *model.proto.mutable_graph();
  std::deque<Owner> all_owners{{graph}};
  for_each_input(graph, {&all_owners[0]}, all_owners, [&](std::string& input, const Owners& owners) {
    const Tensor* tensor = find(input);
    if (tensor == nullptr) return;
    if (tensor->byte_size() >= kLargeTensorBytes) {
      const auto [shared, is_new] = shared_owners.try_emplace(input, owners);
      if (is_new) large.push_back(input);
      shared->second.erase(std::ranges::mismatch(shared->second, owners).in1, shared->second.end());
      return;
    }
    GraphProto& owner = owners.back()->graph;
    const std::string*& copy = owners.back()->small_copies[tensor];
    if (copy == nullptr) {
      model.add_initializer(owner, placed.insert(tensor).second ? input : names.fresh(input), *tensor);
      copy = &owner.initializer().rbegin()->name();
    }
    input = *copy;
  });
  for (const std::string& name : large) model.add_initializer(shared_owners[name].back()->graph, name, *find(name));
}

}  // namespace onnx_rewrite
