#include "src/state/expose.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "src/import/import_scan.hpp"
#include "src/import/recurrence.hpp"
#include "src/scan/body.hpp"
#include "src/scan/tidy/tidy.hpp"
#include "src/target/safe_operators.hpp"

namespace scanify {
namespace {

/// Whether the value is a constant that is not all zeros, or such a constant in another shape.
bool is_stored_table(std::string name, Scope& scope) {
  for (const NodeProto* node = nullptr; !scope.constant(name); name = input_of(*node, 0)) {
    node = scope.producer(name);
    if (node == nullptr || !keeps_elements_in_order(*node)) return false;
  }
  return !is_zeros(name, scope);
}

/// Whether the steps of the input differ, and only by their place in the sequence: it comes from step numbers or a
/// stored table, and from no data that the model is fed.
bool depends_only_on_position(const Scan::ScannedTensor& input, Scope& scope) {
  bool counts = false;
  NameSet seen;
  for (std::vector<std::string> pending{input.whole}; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(name).second || scope.constant(name)) continue;
    const NodeProto* node = scope.producer(name);
    if (node == nullptr || !subgraphs(*node).empty()) return false;
    counts = counts || is_any_op(*node, {"CumSum", "NonZero", "Range"});
    if (!is_any_op(*node, {"Shape", "Size"})) {
      for_each_read(*node, [&](const std::string& read) { pending.push_back(read); });
    }
  }
  return counts || is_stored_table(input.whole, scope);
}

/// Declines if chunks would not give what the whole gives, even with the states carried.
OrDeclined<std::vector<NodeState>> states_of_layer(const Site& site) {
  const Layer layer = read_layer(site.node, site.graph, true);
  if (layer.direction != "forward") return decline("it is {}, so it needs steps that are yet to come", layer.direction);
  if (repeated_constant(layer.lengths, site.graph)) {
    return decline("its sequence_lens are constant, so it cannot be fed in chunks");
  }
  return states_of(site.node, site.graph);
}

/// Lists the states of a Scan, and declines in the same way. It leaves out the states that never change, and those that
/// nothing depends on.
OrDeclined<std::vector<NodeState>> states_of_scan(const Site& site) {
  NodeFactory discarded(site.graph, "trial");
  Scan scan = import_scan(site, discarded);
  tidy(scan, discarded);
  if (std::ranges::any_of(scan.inputs, &Scan::ScannedTensor::backward) ||
      std::ranges::any_of(scan.outputs, &Scan::ScannedTensor::backward)) {
    return decline("it runs backward, so it needs steps that are yet to come");
  }
  const NameSet read = read_names(scan);
  for (const Scan::ScannedTensor& input : scan.inputs) {
    if (read.contains(input.step) && depends_only_on_position(input, discarded.scope())) {
      return decline("it depends on the number of the step, which would start again with each chunk");
    }
  }

  std::vector<NodeState> states;
  for (NodeState& state : states_of(site.node, site.graph)) {
    const auto needed = std::ranges::find(scan.states, state.name, &Scan::State::name);
    if (needed == scan.states.end()) continue;
    state.fact = needed->fact;  // The importer also knows what the body declares.
    states.push_back(std::move(state));
  }
  if (states.empty()) return decline("it has no state");
  return states;
}

/// The sizes that are fixed, and an unknown one for each of the others.
Sizes with_dynamic_dims_open(Sizes shape) {
  std::ranges::replace_if(shape, [](const Size& size) { return is_symbolic(size); }, kUnknown);
  return shape;
}

bool broadcasts_to(const Shape& from, const Sizes& to) {
  return std::ranges::equal(from, to, [](int64_t a, const Size& b) { return a == 1 || a == b || !is_known(b); });
}

/// The constant that the state starts from, or nothing for zeros. Declines unless it is the model's own.
OrDeclined<std::optional<Tensor>> constant_start(const NodeState& state, const std::string& initial, const Sizes& shape,
                                                 Scope& scope) {
  if (is_zeros(initial, scope)) return std::optional<Tensor>();
  const std::optional<Tensor> start = repeated_constant(initial, scope);
  if (!start || !broadcasts_to(start->shape(), shape)) {
    const auto has_default = [&](const ValueInfoProto& input) { return scope.is_overridable(input.name()); };
    const bool may_freeze = std::ranges::any_of(scope.editor().graph().input(), has_default);
    return decline("its state {} is already fed, or is computed{}", printable(state.name),
                   may_freeze ? " (--freeze-initializers makes constants of the inputs that have defaults)" : "");
  }
  const std::optional<Shape> fixed = numbers_in(shape);
  return fixed ? start->broadcast(*fixed) : start;
}

/// Whether the value is one of the model's inputs, or only holds elements that were moved out of one.
bool is_fed(std::string name, Scope& scope) {
  for (const NodeProto* node = nullptr; (node = scope.producer(name)) != nullptr; name = input_of(*node, 0)) {
    if (!only_moves_elements(*node)) return false;
  }
  return !name.empty() && !scope.constant(name);
}

/// A value that has the node's batch, and broadcasts against the state.
Value with_the_batch(const NodeProto& node, const NodeState& state, NodeFactory& f) {
  if (!is_layer(node)) return f.value(node.input(state.input));
  Value one_for_each_row = f.value(node.input(0));
  for (const int64_t axis : Ints{int_attribute(node, "layout", 0), 2}) {
    one_for_each_row = f.op("Gather", {one_for_each_row, f.ints({0})}, {int_attr("axis", axis)});
  }
  return one_for_each_row;
}

/// Rewires `node`, which is a copy of the one at `site`.
OrDeclined<CarriedState> expose_state(const NodeState& state, NodeProto& node, const Site& site, NodeFactory& f) {
  const Type type = state.fact.type;
  if (!is_computable(type) || !state.fact.shape) {
    return decline("the type or the shape of its state {} is unknown", printable(state.name));
  }
  const Sizes& shape = *state.fact.shape;
  const OrDeclined<std::optional<Tensor>> start = constant_start(state, input_of(node, state.input), shape, site.graph);
  if (!start) return start.declined();

  // A default is one row, whatever the batch.
  const bool broadcasts = *start && !all_known(shape);
  const Fact fed{type, broadcasts ? with_dynamic_dims_open(shape) : shape};
  CarriedState carried = declare_state(label_of(site.node), state.name, fed, state.fact, site.graph);
  carried.start = *start;
  site.graph.assume(carried.input.name(), fed);

  Value first = f.value(carried.input.name());
  if (carried.start) first = for_onnxruntime::input_with_default(first, type, f);
  if (broadcasts) first = for_onnxruntime::broadcast_like(first, with_the_batch(node, state, f), f);
  set_input(node, state.input, first.name);
  if (const std::string& last = output_of(site.node, state.output); site.graph.is_read(last)) {
    f.bind(f.value(last), carried.output.name());
  } else {
    set_output(node, state.output, carried.output.name());
  }
  return carried;
}

}  // namespace

ExposedNode expose_states(const Site& site) {
  const OrDeclined<std::vector<NodeState>> states = is_layer(site.node) ? states_of_layer(site) : states_of_scan(site);
  if (!states) return {.obstacles = {states.declined()}};

  ExposedNode exposed{.has_all_states_carried = true};
  NodeFactory f(site.graph, label_of(site.node));
  NodeProto node = site.node;
  for (const NodeState& state : *states) {
    OrDeclined<CarriedState> carried = expose_state(state, node, site, f);
    if (carried) {
      exposed.states.push_back(std::move(*carried));
    } else {
      exposed.obstacles.push_back(carried.declined());
      exposed.has_all_states_carried &= is_fed(input_of(node, state.input), site.graph);
    }
  }
  if (exposed.states.empty()) return exposed;
  if (label_of(node) != label_of(site.node)) node.set_name(label_of(site.node));
  f.add(std::move(node));
  exposed.patch = f.take_patch();
  return exposed;
}

}  // namespace scanify
