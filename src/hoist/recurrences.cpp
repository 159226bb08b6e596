#include <algorithm>
#include <limits>

#include "onnx_rewrite/analysis/reshape.hpp"
#include "src/hoist/rules.hpp"
#include "src/import/import_scan.hpp"
#include "src/import/recurrence.hpp"
#include "src/state/states.hpp"

namespace scanify::hoist {
namespace {

/// A layer or a Scan inside the body, which runs forward.
struct Inner {
  NodeProto node;
  std::vector<NodeState> states;
  std::map<int, int64_t> input_axes;  // Those that it iterates over.
  std::map<int, int64_t> output_axes;
  Size steps;  // Of its own, in one step of the body.
};

std::optional<Inner> read_inner_layer(const NodeProto& node, Scope& scope) {
  const Layer layer = read_layer(node, scope, false);
  const int64_t axis = layer.time_axis();
  Inner inner{node, states_of(node, scope), {{0, axis}}, {{0, axis}}, scope.fact(layer.x).dim(axis)};
  if (layer.is_8_bit || layer.direction != "forward") return std::nullopt;
  if (layer.lengths.empty()) return inner;
  inner.node.set_input(kLengthsInput, "");
  return all_lengths_are(inner.steps, layer.lengths, scope) ? std::optional(inner) : std::nullopt;
}

std::optional<Inner> read_inner_scan(const NodeProto& node, Scope& scope) {
  const int states = count_states(node);
  Inner inner{node, states_of(node, scope)};
  for (int at = states; at < node.input_size(); ++at) {
    if (listed_int(node, "scan_input_directions", at - states) != 0) return std::nullopt;
    const Fact input = scope.fact(node.input(at));
    inner.input_axes[at] = checked_axis(listed_int(node, "scan_input_axes", at - states), input.rank());
    inner.steps = input.dim(inner.input_axes[at]);
  }
  for (int at = states; at < node.output_size(); ++at) {
    if (listed_int(node, "scan_output_directions", at - states) != 0) return std::nullopt;
    const int64_t rank = scope.fact(node.output(at)).rank();
    inner.output_axes[at] = checked_axis(listed_int(node, "scan_output_axes", at - states), rank);
  }
  return node.output_size() == graph_attribute(node, "body").output_size() ? std::optional(inner) : std::nullopt;
}

/// The part's only node that does more than reshape, if that is such a layer or Scan.
std::optional<Inner> find_inner(const BodyPart& part, Scope& scope) {
  std::vector<const NodeProto*> nodes = part.nodes;
  std::erase_if(nodes, [&](const NodeProto* node) { return changes_only_the_shape(*node, scope); });
  try {
    if (nodes.size() == 1 && is_layer(*nodes[0])) return read_inner_layer(*nodes[0], scope);
    if (nodes.size() == 1 && is_op(*nodes[0], "Scan")) return read_inner_scan(*nodes[0], scope);
  } catch (const InputError&) {
    return std::nullopt;  // It stays in the loop, and its importer says what is wrong with it.
  }
  return std::nullopt;
}

/// The state of the part that carries this state of the inner node from one step to the next. It is null if none does.
const Scan::State* carrier_of(const NodeState& own, const Inner& inner, const BodyPart& part, Scope& scope) {
  const std::string first = before_reshapes(input_of(inner.node, own.input), scope);
  for (const Scan::State* state : part.states) {
    const std::string last = before_reshapes(state->next, scope);
    const bool is_only_output = is_layer(inner.node) && own.name == "h" && inner.steps == 1;
    if (state->current != first) continue;
    if (last == output_of(inner.node, own.output) || (is_only_output && last == output_of(inner.node, 0))) return state;
  }
  return nullptr;
}

bool reads_only_shared_weights(const Inner& inner, const AllSteps& steps) {
  NodeProto rest = inner.node;
  for (const NodeState& state : inner.states) set_input(rest, state.input, "");
  for (const auto& [operand, axis] : inner.input_axes) rest.set_input(operand, "");
  return std::ranges::all_of(reads(rest), [&](const std::string& name) { return steps.is_shared(name); });
}

/// Whether another part needs the state after each step, or before it.
bool is_needed_at_each_step(const Scan::State& state, const std::string& result, const BodyPart& part,
                            AllSteps& steps) {
  return std::ranges::any_of(steps.values_read_elsewhere(part), [&](const std::string& name) {
    const std::string source = before_reshapes(name, steps.body);
    return source == state.current || source == result;
  });
}

/// Makes a Scan give a state after each of its steps too, along the first axis. Returns the number of that output.
int add_output_for(const NodeState& state, NodeProto& scan, NodeFactory& f) {
  GraphProto& body = *subgraphs(scan).at(0);
  ValueInfoProto copy = body.output(state.output);
  copy.set_name(f.fresh(state.name));
  *body.add_node() = make_node("Identity", {body.output(state.output).name()}, copy.name());
  *body.add_output() = copy;
  remove_attribute(scan, "scan_output_directions");
  if (std::optional<Ints> axes = ints_attribute(scan, "scan_output_axes")) {
    axes->push_back(0);
    set_attribute(scan, ints_attr("scan_output_axes", *axes));
  }
  scan.add_output(f.fresh("all_" + state.name));
  return scan.output_size() - 1;
}

/// Picks from a state after each inner step the one at the end of each step of the body. The steps are on the first
/// axis.
Value at_ends_of_steps(const Value& all, const Inner& inner, AllSteps& steps) {
  if (inner.steps == 1) return all;
  NodeFactory& f = steps.f;
  const Value each = f.size(all, 0) / steps.batch.count;
  return f.gather(all, (f.count_to(steps.batch.count) * each) + (each - f.ints({1})), 0);
}

Value in_shape_of(const Value& value, const Fact& fact, const Value& like, NodeFactory& f) {
  if (f.fact(value).shape == fact.shape) return value;
  const std::optional<Shape> shape = fact.fixed_shape();
  return f.op("Reshape", {value, shape ? f.ints(*shape) : f.op("Shape", {like})});
}

/// The operand that the inner node gets at the first step.
Value at_first_step(const std::string& name, const Scan::State& state, AllSteps& steps) {
  if (name == state.current) return steps.f.value(state.initial);
  const NodeProto& reshape = *steps.body.producer(name);
  Values operands{at_first_step(reshape.input(0), state, steps)};
  if (reshape.input_size() > 1) operands.push_back(steps.f.value(reshape.input(1)));
  return steps.f.copy(reshape, operands)[0];
}

/// A state of the inner node, and the state of the body that carries it on.
struct Carried {
  NodeState own;
  const Scan::State& state;
  bool is_needed_at_each_step = false;
  int output_for_each_step = 0;  // That of a layer is its first.
};

std::optional<std::vector<Carried>> carried_states(const Inner& inner, const BodyPart& part, AllSteps& steps) {
  std::vector<Carried> all;
  for (const NodeState& own : inner.states) {
    const Scan::State* state = carrier_of(own, inner, part, steps.body);
    if (state == nullptr) return std::nullopt;
    all.push_back({own, *state, is_needed_at_each_step(*state, output_of(inner.node, own.output), part, steps)});
    // An LSTM gives only its last cell state.
    if (all.back().is_needed_at_each_step && is_layer(inner.node) && own.name != "h") return std::nullopt;
  }
  return all.size() == part.states.size() ? std::optional(all) : std::nullopt;
}

bool has_its_operands(const Inner& inner, const BodyPart& part, const AllSteps& steps) {
  const auto has_input = [&](const auto& input) { return steps.has(inner.node.input(input.first)); };
  const auto has_a_shared_shape = [&](const NodeProto* node) {
    return is_recurrence(*node) || steps.is_shared(input_of(*node, 1));
  };
  return std::ranges::all_of(inner.input_axes, has_input) && reads_only_shared_weights(inner, steps) &&
         std::ranges::all_of(part.nodes, has_a_shared_shape);
}

Values run_over_all_steps(const Inner& inner, std::vector<Carried>& carried, AllSteps& steps) {
  NodeFactory& f = steps.f;
  NodeProto node = inner.node;
  Values operands;
  for (const std::string& name : node.input()) operands.push_back(f.value(name));
  for (const auto& [at, axis] : inner.input_axes) {
    operands[at] = steps.batch.laid_out(steps.rows(node.input(at)), RowLayout::folded(axis));
  }
  for (Carried& each : carried) {
    operands[each.own.input] = at_first_step(node.input(each.own.input), each.state, steps);
    if (output_of(node, each.own.output).empty()) set_output(node, each.own.output, f.fresh(each.own.name));
    if (each.is_needed_at_each_step && !is_layer(node)) each.output_for_each_step = add_output_for(each.own, node, f);
  }
  if (node.output(0).empty()) node.set_output(0, f.fresh("all_steps"));
  return f.copy(node, operands);
}

}  // namespace

bool hoist_recurrence(const BodyPart& part, AllSteps& steps) {
  const std::optional<Inner> inner = find_inner(part, steps.body);
  if (!inner || !inner->steps.is_positive() || !has_its_operands(*inner, part, steps)) return false;
  std::optional<std::vector<Carried>> carried = carried_states(*inner, part, steps);
  if (!carried) return false;

  NodeFactory& f = steps.f;
  const NodeProto& node = inner->node;
  const Values results = run_over_all_steps(*inner, *carried, steps);
  for (const auto& [at, axis] : inner->output_axes) {
    if (!output_of(node, at).empty()) steps.define(node.output(at), results[at], RowLayout::folded(axis));
  }
  for (const auto& [own, state, is_needed, output] : *carried) {
    // On no steps a layer may give zeros for its state. A Gather fails then, as a Scan does.
    const bool is_gathered = is_layer(node) && own.name == "h" && !steps.batch.count.constant;
    const Value last =
        is_gathered ? f.gather(results[0], f.number(Type::int64, -1), time_axis_of(node)) : results[own.output];
    f.bind(in_shape_of(last, state.fact, f.value(state.initial), f), state.last);
    if (!is_needed || output_of(node, own.output).empty()) continue;
    const Value all = is_layer(node) ? f.move_axis(results[output], 4, time_axis_of(node), 0) : results[output];
    steps.define(node.output(own.output), at_ends_of_steps(all, *inner, steps), RowLayout::own_axis(0));
  }
  return true;
}

}  // namespace scanify::hoist
