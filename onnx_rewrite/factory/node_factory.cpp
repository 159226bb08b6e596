#include "onnx_rewrite/factory/node_factory.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/order.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {
namespace {

void name_after_outputs(Nodes& nodes, const Renames& better_names) {
  for (NodeProto& node : nodes) {
    node.set_name(renamed(node.name(), better_names));
    for (GraphProto* graph : subgraphs(node)) name_after_outputs(*graph->mutable_node(), better_names);
  }
}

}  // namespace

NodeFactory::NodeFactory(Scope& scope, const std::string& prefix)
    : draft_(std::make_shared<Draft>(scope)),
      better_names_(std::make_shared<Renames>()),
      prefix_(short_name(prefix) + "/"),
      depth_(scope.depth()) {}

NodeFactory::NodeFactory(const NodeFactory& outer, std::shared_ptr<Draft> draft, std::string prefix)
    : draft_(std::move(draft)),
      better_names_(outer.better_names_),
      prefix_(std::move(prefix)),
      depth_(outer.depth_ + 1) {}

NodeFactory NodeFactory::section(const std::string& name) {
  return {*this, draft_, name.empty() ? prefix_ : prefix_ + name + "/"};
}

NodeFactory NodeFactory::body() { return {*this, std::make_shared<Draft>(scope()), prefix_}; }

std::string NodeFactory::fresh(const std::string& name) { return editor().names().fresh(prefix_ + name); }

std::string NodeFactory::fresh_for_copy(const std::string& name) {
  const std::string& source = renamed(name, *better_names_);
  // "lstm/forward/Add" needs no second "lstm/forward".
  return editor().names().fresh_for_copy(source, prefix_ + short_name(source.substr(source.find_last_of('/') + 1)));
}

Value NodeFactory::promise(const std::string& name, const Fact& fact) {
  const std::string& promised = *draft_->unbound.insert(fresh(name)).first;
  scope().assume(promised, fact);
  return value(promised);
}

Value NodeFactory::value(const std::string& name) { return name.empty() ? Value() : Value{this, name}; }

Value NodeFactory::folded(const std::string& name) {
  const std::optional<Tensor> tensor = scope().constant(name);
  return tensor ? Value{this, name, tensor} : value(name);
}

Value NodeFactory::constant(const Tensor& tensor, const std::string& name) { return {this, prefix_ + name, tensor}; }

Value NodeFactory::number(Type type, double number) {
  return {this, fmt::format("{}_{:g}", onnx_rewrite::name_of(type), number), scalar(type, number)};
}

Value NodeFactory::ints(const Ints& list) {
  return {this, list.size() <= 4 ? fmt::format("ints_{}", fmt::join(list, "_")) : "ints", int_list(list)};
}

std::string NodeFactory::name_of(const Value& value) {
  return value.constant ? editor().constants().add(*value.constant, value.name) : value.name;
}

Fact NodeFactory::fact(const Value& value) {
  return value.constant ? fact_of(*value.constant) : scope().fact(value.name);
}

Value NodeFactory::op(const std::string& op_type, const Values& inputs, const Attributes& attributes) {
  return op(op_type, inputs, attributes, 1)[0];
}

Values NodeFactory::op(const std::string& op_type, const Values& inputs, const Attributes& attributes,
                       int64_t outputs) {
  NodeProto node;
  node.set_op_type(op_type);
  node.mutable_attribute()->Add(attributes.begin(), attributes.end());
  for (const Value& input : inputs) node.add_input(input.name);
  for (int64_t at = 0; at < outputs; ++at) node.add_output();

  Values results;
  if (!inputs.empty() && std::ranges::all_of(inputs, [](const Value& input) { return !input || input.constant; })) {
    Operands operands;
    for (const Value& input : inputs) operands.push_back(input.constant);
    for (const Tensor& tensor : fold(node, operands, editor()).value_or(std::vector<Tensor>())) {
      results.push_back({this, inputs[0].name, tensor});
    }
    if (!results.empty()) return results;
  }
  for (int at = 0; at < node.input_size(); ++at) node.set_input(at, name_of(inputs[at]));
  for (std::string& output : *node.mutable_output()) {
    output = fresh(op_type);
    results.push_back(value(output));
  }
  node.set_name(node.output(0));
  add(std::move(node));
  return results;
}

void NodeFactory::add(NodeProto node) {
  draft_->unbound.insert(node.output().begin(), node.output().end());
  scope().learn(*draft_->patch.nodes.Add() = std::move(node));
}

Values NodeFactory::copy(const NodeProto& node, const Values& inputs) {
  NodeProto added = node;
  added.set_name(label_of(node));
  added.clear_input();
  for (const Value& input : inputs) added.add_input(name_of(input));
  Values results;
  for (std::string& output : *added.mutable_output()) {
    if (!output.empty()) output = fresh_for_copy(output);
    results.push_back(value(output));
  }
  add(std::move(added));
  return results;
}

Value NodeFactory::named(const std::string& name, Value value) {
  if (value.constant) {
    value.name = prefix_ + name;
  } else if (value && draft_->unbound.contains(value.name) && !better_names_->contains(value.name)) {
    better_names_->emplace(value.name, fresh(name));
  }
  return value;
}

bool NodeFactory::is_new(const Value& value) const {
  return value && !value.constant && draft_->unbound.contains(value.name) && !draft_->bindings.contains(value.name);
}

void NodeFactory::bind(const Value& value, const std::string& name) {
  if (name.empty()) return;
  const Value source = is_new(value) ? value : op("Identity", {this->value(name_of(value))});

  draft_->bindings[source.name] = name;
}

void NodeFactory::replace_uses(const std::string& name, const Value& value) {
  draft_->patch.replaced_values.emplace_back(name, name_of(value));
}

Patch NodeFactory::take_patch() {
  Patch patch = std::move(draft_->patch);
  name_after_outputs(patch.nodes, *better_names_);
  Renames& final_names = draft_->bindings;
  final_names.merge(*better_names_);
  // A value may be bound to a promised one, which is bound in its turn.
  for (auto& [name, final_name] : final_names) final_name = renamed(final_name, final_names);
  for (NodeProto& node : patch.nodes) rename_values(node, final_names);
  for (auto& [from, to] : patch.replaced_values) {
    from = renamed(from, final_names);
    to = renamed(to, final_names);
  }
  sort_nodes(patch.nodes);
  return patch;
}

}  // namespace onnx_rewrite
