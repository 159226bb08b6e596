#include "src/verify/run/runnable.hpp"

#include <algorithm>
#include <map>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/passes/inline_functions.hpp"
#include "onnx_rewrite/passes/signature.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/import/layer/attributes.hpp"
#include "src/import/recurrence.hpp"
#include "src/state/states.hpp"

namespace scanify {
namespace {

bool lacks_kernel(const Layer& layer) { return layer.type == Type::float64 || layer.type == Type::bfloat16; }

bool has_unusual_attribute_text(const NodeProto& node, const Layer& layer) {
  const AttributeProto* direction = find_attribute(node, "direction");
  const AttributeProto* activations = find_attribute(node, "activations");
  const auto is_short = [&](std::string_view name) {
    const AttributeProto* list = find_attribute(node, name);
    return layer.cell == Cell::rnn && list != nullptr && list->floats_size() < layer.directions();
  };
  return (direction != nullptr && direction->s() != layer.direction) || is_short("activation_alpha") ||
         is_short("activation_beta") ||
         (activations != nullptr && !std::ranges::equal(activations->strings(), activation_names(layer)));
}

/// The list is empty for a node that ONNX Runtime runs as the specification says. Any other is left as it is, so that
/// our reading of its attributes is checked too.
std::vector<std::string> features_it_misreads(const NodeProto& node, const Layer& layer, Scope& scope) {
  std::vector<std::string> gaps;
  if (layer.batch_first) gaps.emplace_back("layout=1");
  if (find_attribute(node, "hidden_size") == nullptr) gaps.emplace_back("a missing hidden_size");
  if (layer.runtime_misreads_defaults) gaps.emplace_back("default alphas and betas");
  if (lacks_kernel(layer)) gaps.push_back(name_of(layer.type));
  if (has_unusual_attribute_text(node, layer)) gaps.emplace_back("this spelling of the attributes");
  const std::optional<Tensor> lengths = scope.constant(layer.lengths);
  if (layer.cell == Cell::rnn && lengths && std::ranges::count(to_ints(*lengths), 0) > 0) {
    gaps.emplace_back("a length of 0");
  }
  return gaps;
}

/// X times the gain, or an error if X is empty. Only the gain is guarded, so the optimizer still sees the sizes of X.
Value times_gain(const Value& x, Type type, NodeFactory& f) {
  const Value is_empty = f.op("Equal", {f.cast(f.op("Size", {x}), Type::int32), f.number(Type::int32, 0)});
  return x * f.cast(f.op("Gather", {f.value(kLayerGain), f.cast(is_empty, Type::int32)}), type);
}

/// A Loop or a Scan that reads its floating data times the gain.
Patch with_gain(const Site& site) {
  NodeFactory f(site.graph, label_of(site.node));
  Renames scaled;
  for (const std::string& name : reads(site.node)) {
    const Type type = site.graph.fact(name).type;
    if (!is_floating(type) || type == Type::bfloat16 || scaled.contains(name) || site.graph.constant(name)) continue;
    scaled[name] = (f.value(name) * f.cast(f.squeeze(f.value(kLayerGain), 0), type)).name;
  }
  NodeProto node = site.node;
  rename_values(node, scaled);
  f.add(std::move(node));
  return f.take_patch();
}

/// ONNX Runtime 1.24's RNN reads out of bounds for a row of length 0. Gives such rows one step, and returns the factor
/// that makes their results the zeros that later versions give.
Value lengthen_empty_rows(NodeProto& node, const Layer& layer, NodeFactory& f) {
  if (layer.cell != Cell::rnn || layer.lengths.empty()) return {};
  const Value lengths = f.value(layer.lengths);
  const Value is_empty = f.op("Equal", {lengths, f.number(Type::int32, 0)});
  node.set_input(kLengthsInput, (lengths + f.cast(is_empty, Type::int32)).name);
  return f.unsqueeze(f.cast(f.op("Not", {is_empty}), lacks_kernel(layer) ? Type::float32 : layer.type), {1});
}

void adapt_inputs(NodeProto& node, const Layer& layer, bool is_reference, NodeFactory& f) {
  for (int at = 0; at < node.input_size(); ++at) {
    Value operand = f.value(node.input(at));
    if (!operand || at == kLengthsInput) continue;
    const bool has_batch = at == 0 || at == kFirstStateInput || at == kFirstStateInput + 1;
    if (lacks_kernel(layer)) operand = f.cast(operand, Type::float32);
    if (layer.batch_first && has_batch) operand = f.transpose(operand, {1, 0, 2});
    if (at == 0 && is_reference) operand = times_gain(operand, lacks_kernel(layer) ? Type::float32 : layer.type, f);
    node.set_input(at, operand.name);
  }
}

Patch equivalent(NodeProto node, const Layer& layer, bool is_reference, NodeFactory& f) {
  const Value has_steps = lengthen_empty_rows(node, layer, f);
  adapt_inputs(node, layer, is_reference, f);
  const std::vector<std::string> outputs(node.output().begin(), node.output().end());
  for (std::string& output : *node.mutable_output()) output = output.empty() ? "" : f.fresh("native");
  f.add(node);
  for (int at = 0; at < node.output_size(); ++at) {
    Value result = f.value(node.output(at));
    if (!result) continue;
    if (has_steps) result = result * has_steps;
    if (layer.batch_first) result = f.transpose(result, at == 0 ? Ints{2, 0, 1, 3} : Ints{1, 0, 2});
    f.bind(lacks_kernel(layer) ? f.cast(result, layer.type) : result, outputs[at]);
  }
  return f.take_patch();
}

void tap_states(Editor& editor, const std::vector<StateReport>& states) {
  if (states.empty()) return;
  std::multimap<std::string, const StateReport*> by_node;
  for (const StateReport& state : states) by_node.emplace(state.node, &state);
  Nodes copies;
  Scope scope(editor);
  for (NodeProto& node : *editor.graph().mutable_node()) {
    if (!is_recurrence(node)) continue;
    for (auto [entry, end] = by_node.equal_range(label_of(node)); entry != end; ++entry) {
      const StateReport& state = *entry->second;
      const std::vector<NodeState> own = states_of(node, scope);
      const auto found = std::ranges::find(own, state.state, &NodeState::name);
      if (found == own.end()) continue;
      const int index = found->output;
      if (output_of(node, index).empty()) set_output(node, index, editor.names().fresh("last_state"));
      *copies.Add() = make_node("Identity", {node.output(index)}, state.output);
      editor.graph().add_output()->set_name(state.output);
    }
  }
  editor.graph().mutable_node()->MergeFrom(copies);
}

std::vector<std::string> adapt(Model& model, bool is_reference, const std::vector<StateReport>& states) {
  raise_to_ir_4(model.proto);
  Editor editor(model);
  std::vector<std::string> notes;
  if (!inline_functions(editor, is_recurrence).origins.empty()) {
    notes.emplace_back("functions that hold recurrent nodes ran inlined");
  }
  tap_states(editor, states);

  std::map<std::string, std::vector<std::string>> labels_by_feature;
  bool reads_gain = false;
  rewrite_nodes(editor, [&](const Site& site) -> std::optional<Patch> {
    if (!is_recurrence(site.node)) return std::nullopt;
    reads_gain = is_reference;
    if (!is_layer(site.node)) return is_reference ? std::optional(with_gain(site)) : std::nullopt;
    Layer layer;
    try {
      layer = read_layer(site.node, site.graph, false);
    } catch (const InputError&) {
      return std::nullopt;  // ONNX Runtime has the last word on it.
    }

    NodeProto node = site.node;
    if (const std::vector<std::string> gaps = features_it_misreads(node, layer, site.graph); !gaps.empty()) {
      labels_by_feature[fmt::to_string(fmt::join(gaps, ", "))].push_back(label_of(node));
      const Attributes attributes = write_attributes(layer);
      *node.mutable_attribute() = {attributes.begin(), attributes.end()};
    }
    NodeFactory factory(site.graph, label_of(node));
    return equivalent(std::move(node), layer, is_reference, factory);
  });
  if (reads_gain) {
    *editor.graph().add_input() = declare(kLayerGain, {Type::float32, Sizes{1}});
    model.add_initializer(editor.graph(), kLayerGain, layer_gain(1));
  }
  editor.finish();
  for (const auto& [gap, labels] : labels_by_feature) {
    notes.push_back(fmt::format("ONNX Runtime refuses or misreads {}, so an equivalent native node stood in for {}",
                                gap, quote_some(labels)));
  }
  return notes;
}

}  // namespace

Tensor layer_gain(double gain) { return real_tensor(Type::float32, {gain}, {1}); }

std::vector<std::string> make_runnable(Model& model) { return adapt(model, false, {}); }

std::vector<std::string> make_reference(Model& model, const std::vector<StateReport>& states) {
  return adapt(model, true, states);
}

}  // namespace scanify
