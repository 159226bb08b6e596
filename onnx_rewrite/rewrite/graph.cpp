#include "onnx_rewrite/rewrite/graph.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/infer.hpp"
#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/order.hpp"

namespace onnx_rewrite {
namespace {

std::string attribute_holding(const NodeProto& node, const GraphProto* graph) {
  for (const AttributeProto& attribute : node.attribute()) {
    if (&attribute.g() == graph) return attribute.name();
  }
  return "graphs";
}

std::vector<std::string*> output_names(GraphProto& graph) {
  std::vector<std::string*> names;
  for (ValueInfoProto& output : *graph.mutable_output()) names.push_back(output.mutable_name());
  return names;
}

/// Empties the list, and leaves each node at its address, where a Scope may know it.
std::vector<std::unique_ptr<NodeProto>> released(Nodes& nodes) {
  std::vector<NodeProto*> pointers(nodes.size());
  nodes.ExtractSubrange(0, nodes.size(), pointers.data());
  return {pointers.begin(), pointers.end()};
}

}  // namespace

Graph::Graph(Editor& editor, Trust trust)
    : Scope(editor, trust), nodes_(*editor.graph().mutable_node()), outputs_(output_names(editor.graph())) {}

Graph::Graph(Graph& outer, const NodeProto& owner, GraphProto& subgraph)
    : Scope(outer, subgraph, subgraph_inputs(owner, outer)),
      nodes_(*subgraph.mutable_node()),
      outputs_(output_names(subgraph)),
      outer_graph_(&outer),
      location_(location_of(subgraph, owner, outer.location_)),
      is_conditional_(outer.is_conditional_ || !is_op(owner, "Scan")) {}

Graph::Graph(Scope& outer, Nodes& nodes, std::vector<std::string*> outputs)
    : Scope(&outer), nodes_(nodes), outputs_(std::move(outputs)), outputs_keep_names_(false) {
  for (const NodeProto& node : nodes) learn(node);
}

Graph::Graph(const Site& site, Nodes& nodes, std::vector<std::string*> outputs)
    : Graph(site.graph, nodes, std::move(outputs)) {
  patched_graph_ = &site.graph;
}

void Graph::index_uses(int place) {
  for_each_read(nodes_[place], [&](const std::string& name) { uses_[name].nodes.push_back(place); });
  for (std::string& input : *nodes_[place].mutable_input()) {
    if (!input.empty()) uses_[input].operands.push_back(&input);
  }
}

void Graph::index_outputs() {
  if (std::exchange(has_indexed_outputs_, true)) return;
  for (const auto& output : outputs_) uses_[*output].outputs.push_back(output);
}

bool Graph::is_output(const std::string& name) {
  index_outputs();
  const Uses* uses = uses_.find(name);
  return uses != nullptr && !uses->outputs.empty();
}

Graph::Uses& Graph::uses_of(const std::string& name) {
  index_outputs();
  while (indexed_nodes_ < nodes_.size()) index_uses(indexed_nodes_++);
  return uses_[name];
}

std::vector<const NodeProto*> Graph::consumers(const std::string& name) {
  std::vector<int>& places = uses_of(name).nodes;
  std::erase_if(places, [&](int place) { return replacements_.contains(place); });
  std::ranges::sort(places);
  places.erase(std::ranges::unique(places).begin(), places.end());
  std::vector<const NodeProto*> nodes;
  if (patched_graph_ != nullptr) nodes = patched_graph_->consumers(name);
  for (const int place : places) nodes.push_back(&nodes_[place]);
  return nodes;
}

bool Graph::is_read(const std::string& name) {
  // One known reader settles it, without indexing the nodes that were added since.
  const auto stays = [&](int place) { return !replacements_.contains(place); };
  const Uses* known = uses_.find(name);
  if (known != nullptr && (!known->outputs.empty() || std::ranges::any_of(known->nodes, stays))) return true;
  return !name.empty() && (!uses_of(name).outputs.empty() || !consumers(name).empty());
}

bool Graph::is_read(const NodeProto& node) {
  return std::ranges::any_of(node.output(), [&](const std::string& name) { return is_read(name); });
}

void Graph::replace_uses(const std::string& from, const std::string& to) {
  may_be_out_of_order_ = true;
  redirect_readers(from, to);
}

void Graph::redirect_readers(const std::string& from, const std::string& to) {
  if (from.empty() || from == to) return;
  Uses& old_uses = uses_of(from);
  Uses& new_uses = uses_of(to);
  for (const int place : std::exchange(old_uses.nodes, {})) {
    rename_outer_value(nodes_[place], from, to);
    new_uses.nodes.push_back(place);
  }
  for (std::string* operand : std::exchange(old_uses.operands, {})) *new_uses.operands.emplace_back(operand) = to;
  if (outputs_keep_names_) {
    if (!old_uses.outputs.empty()) redefine_output(from, to);
    return;
  }
  for (std::string* output : std::exchange(old_uses.outputs, {})) *new_uses.outputs.emplace_back(output) = to;
}

void Graph::redefine_output(const std::string& output, const std::string& source) {
  if (!defines(output) || producer(output) == nullptr) {
    throw InternalError(fmt::format("no node defines the output {}, so it cannot be replaced", quote(output)));
  }
  auto& old_producer = const_cast<NodeProto&>(*producer(output));  // It is one of `nodes_`.
  std::ranges::replace(*old_producer.mutable_output(), output, editor().names().fresh(output));
  learn(old_producer);
  Nodes copy;
  (*copy.Add() = make_node("Identity", {source}, output)).set_name(editor().names().fresh(output));
  add({std::move(copy)});
}

void Graph::append(Nodes nodes) {
  for (std::unique_ptr<NodeProto>& node : released(nodes)) {
    learn(*node);
    nodes_.AddAllocated(node.release());
  }
}

void Graph::add(Patch patch) {
  may_be_out_of_order_ = true;
  append(std::move(patch.nodes));
  for (const auto& [from, to] : patch.replaced_values) replace_uses(from, to);
}

void Graph::offer(int place, const Rewrite& rewrite, int more_times) {
  std::optional<Patch> patch = rewrite({nodes_[place], *this, location_, is_conditional_});
  if (!patch) return;
  const auto [first, end] = replacements_[place] = {nodes_.size(), nodes_.size() + patch->nodes.size()};
  append(std::move(patch->nodes));
  for (const auto& [from, to] : patch->replaced_values) {
    // The readers of the node's own outputs come after the patch, and so after all that it can name.
    may_be_out_of_order_ = may_be_out_of_order_ || std::ranges::count(nodes_[place].output(), from) == 0;
    redirect_readers(from, to);
  }
  for (int at = first; at < end && more_times > 0; ++at) offer(at, rewrite, more_times - 1);
}

void Graph::rewrite(const Rewrite& rewrite) {
  for (int place = 0, count = nodes_.size(); place < count; ++place) offer(place, rewrite, 0);
  commit();
}

void Graph::rewrite_nested(const Rewrite& rewrite, int more_times) {
  for (int place = 0, count = nodes_.size(); place < count; ++place) {
    NodeProto& node = nodes_[place];
    for (GraphProto* subgraph : subgraphs(node)) Graph(*this, node, *subgraph).rewrite_nested(rewrite, more_times);
    if (place < indexed_nodes_ && !subgraphs(node).empty()) index_uses(place);  // They may read other values now.
    offer(place, rewrite, more_times);
  }
  commit();
}

void Graph::commit() {
  if (replacements_.empty() && !may_be_out_of_order_) return;
  std::vector<std::unique_ptr<NodeProto>> nodes = released(nodes_);
  const std::function<void(int)> put_back = [&](int place) {
    if (!nodes[place]) return;
    const auto replacement = replacements_.find(place);
    (replacement != replacements_.end() ? replaced_ : nodes_).AddAllocated(nodes[place].release());
    if (replacement == replacements_.end()) return;
    for (int at = replacement->second.first; at < replacement->second.second; ++at) put_back(at);
  };
  for (int place = 0; place < std::ssize(nodes); ++place) put_back(place);
  if (std::exchange(may_be_out_of_order_, false)) sort_nodes(nodes_);
  replacements_.clear();
  uses_.clear();
  has_indexed_outputs_ = false;
  indexed_nodes_ = 0;
}

Graph& Graph::home_of(const std::string& name) {
  return defines(name) || outer_graph_ == nullptr ? *this : outer_graph_->home_of(name);
}

Patch replacing(const Site& site, const Values& values, NodeFactory& f) {
  for (int at = 0; at < std::ssize(values); ++at) {
    const std::string& name = output_of(site.node, at);
    if (f.is_new(values[at]) || site.graph.is_output(name)) {
      f.bind(values[at], name);
    } else if (values[at]) {
      f.replace_uses(name, values[at]);
    }
  }
  return f.take_patch();
}

void visit_nodes(Editor& editor, const std::function<void(const Site&)>& visit, Trust trust) {
  Graph(editor, trust).rewrite_nested([&](const Site& site) {
    visit(site);
    return std::nullopt;
  });
}

std::string location_of(const GraphProto& subgraph, const NodeProto& owner, const std::string& outer_location) {
  return fmt::format("{}{}{}/{}", outer_location, outer_location.empty() ? "" : "/", label_of(owner),
                     attribute_holding(owner, &subgraph));
}

}  // namespace onnx_rewrite
