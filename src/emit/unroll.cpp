#include "src/emit/unroll.hpp"

#include <algorithm>

#include "onnx_rewrite/factory/copy.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "src/advice/flags.hpp"

namespace scanify {
namespace {

Declined unknown_length(const Scan& scan, Scope& scope) {
  const std::string flags = flags_to_fix(scan.steps, scope);
  if (!flags.empty()) return decline("unrolling needs its length; give {}", flags);
  const bool runtimes_disagree = scope.fact(scan.inputs[0].whole).runtimes_disagree;
  return decline(
      "its length does not follow from the inputs' shapes{}, so --dim and --shape cannot fix it; use --to scan",
      runtimes_disagree ? " (ONNX and ONNX Runtime disagree on a size before it)" : "");
}

int64_t nodes_in_a_step(const Scan& scan) {
  return count_nodes(scan.body) + std::ssize(scan.inputs) + std::ssize(scan.outputs);
}

/// Whether a node has a `seed` attribute, or may call a function that has one.
bool has_seed(const Nodes& nodes, const ModelProto& model) {
  bool found = false;
  bool calls = false;
  const auto look = [&](const NodeProto& node) {
    found = found || find_attribute(node, "seed") != nullptr;
    calls = calls || !is_standard_domain(node.domain());
  };
  for_each_node(nodes, look);
  if (!calls) return found;
  for (const FunctionProto& function : model.functions()) for_each_node(function.node(), look);
  return found;
}

/// Whether the steps can be split and joined along their own first axis, which saves a Squeeze for each. A runtime
/// would take dynamic dimensions for the Reshapes from value_info, which may be stale.
bool can_join_on_first_axis(const Scan::ScannedTensor& sequence) {
  const Shape shape = sequence.fact.fixed_shape().value_or(Shape());
  return sequence.axis == 0 && !shape.empty() && element_count(shape) > 0;
}

/// An input of another length makes the Reshape or the Squeezes fail, so it never gives a wrong answer.
Values steps_of(const Scan::ScannedTensor& input, int64_t length, NodeFactory& f) {
  // Step numbers become constants, so that what is computed from them is known.
  const Value whole = input.fact.type == Type::int64 ? f.folded(input.whole) : f.value(input.whole);
  Values steps;
  if (can_join_on_first_axis(input) && is_known(f.fact(whole).dim(0))) {
    Shape flat = input.fact.fixed_shape().value_or(Shape());
    flat[0] = element_count({length, flat[0]}).value_or(-1);
    steps = f.split(f.reshape(whole, flat), 0, length);
  } else {
    const std::optional<Sizes> shape = f.fact(whole).shape;
    const int64_t axis = shape ? checked_axis(input.axis, std::ssize(*shape)) : input.axis;
    for (const Value& part : f.split(whole, axis, length)) steps.push_back(f.squeeze(part, axis));
  }
  if (input.backward) std::ranges::reverse(steps);
  return steps;
}

Value stacked(const Scan::ScannedTensor& output, Values steps, NodeFactory& f) {
  if (output.backward) std::ranges::reverse(steps);
  if (can_join_on_first_axis(output)) {
    Shape shape = output.fact.fixed_shape().value_or(Shape());
    shape.insert(shape.begin(), std::ssize(steps));
    return f.op("Reshape", {f.concat(steps, 0), f.ints(shape)});
  }
  const int64_t axis = output.fact.shape ? checked_axis(output.axis, output.fact.rank() + 1) : output.axis;
  for (Value& step : steps) step = f.unsqueeze(step, {axis});
  return f.concat(steps, axis);
}

void write_steps(const Scan& scan, int64_t length, NodeFactory& f) {
  std::vector<Values> inputs;
  for (const Scan::ScannedTensor& input : scan.inputs) inputs.push_back(steps_of(input, length, f));
  std::vector<std::string> states;
  for (const Scan::State& state : scan.states) states.push_back(state.initial);
  std::vector<Values> outputs(scan.outputs.size());

  for (int64_t time = 0; time < length; ++time) {
    NodeFactory step = f.section(std::to_string(time));
    Renames renames;
    for (size_t at = 0; at < states.size(); ++at) renames[scan.states[at].current] = states[at];
    for (size_t at = 0; at < inputs.size(); ++at) renames[scan.inputs[at].step] = f.name_of(inputs[at][time]);
    for (NodeProto& node : fresh_copy(scan.body, renames, step)) f.add(std::move(node));
    for (size_t at = 0; at < states.size(); ++at) states[at] = renamed(scan.states[at].next, renames);
    for (size_t at = 0; at < outputs.size(); ++at) {
      outputs[at].push_back(f.value(renamed(scan.outputs[at].step, renames)));
    }
  }
  for (size_t at = 0; at < outputs.size(); ++at) {
    f.bind(stacked(scan.outputs[at], outputs[at], f), scan.outputs[at].whole);
  }
  for (size_t at = 0; at < states.size(); ++at) f.bind(f.value(states[at]), scan.states[at].last);
}

}  // namespace

Declined too_many_steps(int64_t steps) {
  return decline(
      "unrolling its {} steps would add more than {} nodes to the model; use --to scan, or unroll fewer steps in "
      "each call",
      steps, kMaxAddedNodes);
}

Obstacle Unroller::obstacle(const Scan& scan, Scope& scope) const {
  if (!is_known(scan.steps)) return unknown_length(scan, scope);
  if (scan.steps == 0) return decline("it has no steps");
  if (has_seed(scan.body, scope.editor().model().proto)) {
    return decline(
        "its body draws random numbers from a seed, so each copy of it would draw the same ones; use --to scan");
  }
  if (scan.steps.number() > nodes_left_ / nodes_in_a_step(scan)) return too_many_steps(scan.steps.number());
  return std::nullopt;
}

void Unroller::emit(const Scan& scan, NodeFactory& factory) {
  nodes_left_ -= scan.steps.number() * nodes_in_a_step(scan);
  write_steps(scan, scan.steps.number(), factory);
}

}  // namespace scanify
