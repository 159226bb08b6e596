#include "onnx_rewrite/graph/prune.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/name_map.hpp"

namespace onnx_rewrite {

namespace {

using VisitName = std::function<void(const std::string&)>;

/// `visit_reads` is called once for each node that stays.
NameSet keep_needed_nodes(Nodes& nodes, const NameSet& wanted, const Renames& carried,
                          const std::function<void(NodeProto&, const VisitName&)>& visit_reads) {
  NameMap<int> producers(nodes.size());
  std::vector<bool> is_needed(nodes.size());
  std::vector<int> pending;
  const auto need_node = [&](int place) {
    if (!is_needed[place]) pending.push_back(place);
    is_needed[place] = true;
  };
  for (int place = 0; place < nodes.size(); ++place) {
    for (const std::string& output : nodes[place].output()) producers.insert(output, place);
    // A node with no outputs is there for its effect.
    if (std::ranges::all_of(nodes[place].output(), &std::string::empty)) need_node(place);
  }
  NameSet from_outside;
  const std::function<void(const std::string&)> need_value = [&](const std::string& first) {
    for (const std::string* name = &first; !name->empty();) {
      const int* producer = producers.find(*name);
      if (producer != nullptr) need_node(*producer);
      if (producer != nullptr || !from_outside.insert(*name).second) return;
      name = &renamed(*name, carried);
    }
  };
  std::ranges::for_each(wanted, need_value);
  while (!pending.empty()) {
    NodeProto& node = nodes[pending.back()];
    pending.pop_back();
    visit_reads(node, need_value);
  }
  remove_where(nodes, [&, place = 0](const NodeProto& /*node*/) mutable { return !is_needed[place++]; });
  return from_outside;
}

}  // namespace

NameSet remove_dead_nodes(Nodes& nodes, const NameSet& wanted, const Renames& carried) {
  return keep_needed_nodes(nodes, wanted, carried, for_each_read);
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

NameSet Pruner::prune(GraphProto& graph) const {
  NameSet wanted;
  for (const auto& output : graph.output()) wanted.insert(output.name());
  for (const auto& input : graph.input()) wanted.insert(input.name());
  for (const auto& annotation : graph.quantization_annotation()) {
    for (const auto& parameter : annotation.quant_parameter_tensor_names()) wanted.insert(parameter.value());
  }
  const auto want_if_unread_before = [&](const std::string& name) {
    if (!unread_before_.empty() && unread_before_.contains(name)) wanted.insert(name);
  };
  for (const TensorProto& tensor : graph.initializer()) want_if_unread_before(tensor.name());
  for (const NodeProto& node : graph.node()) std::ranges::for_each(node.output(), want_if_unread_before);
  NameSet read = keep_needed_nodes(*graph.mutable_node(), wanted, {}, [&](NodeProto& node, const VisitName& need) {
    std::ranges::for_each(node.input(), need);
    for (GraphProto* inner : subgraphs(node)) std::ranges::for_each(prune(*inner), need);
  });
  remove_where(*graph.mutable_initializer(), [&](const auto& tensor) { return !read.contains(tensor.name()); });

  if (!graph.value_info().empty()) {
    const std::vector<std::string> names = defined_names(graph);
    const NameSet defined(names.begin(), names.end());
    remove_where(*graph.mutable_value_info(), [&](const ValueInfoProto& info) {
      return defined_before_.contains(info.name()) && !read.contains(info.name()) && !defined.contains(info.name());
    });
  }
  for (const auto& input : graph.input()) read.erase(input.name());
  for (const auto& tensor : graph.initializer()) read.erase(tensor.name());
  for (const auto& sparse : graph.sparse_initializer()) read.erase(sparse.values().name());
  return read;
}

}  // namespace onnx_rewrite
