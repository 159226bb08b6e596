#include "src/emit/emit_loop.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "src/emit/body_graph.hpp"
#include "src/scan/body.hpp"
#include "src/scan/forward.hpp"
#include "src/target/safe_operators.hpp"

namespace scanify {
namespace {

Value trip_count(const Scan& scan, NodeFactory& f) {
  if (is_known(scan.steps)) return f.number(Type::int64, static_cast<double>(scan.steps.number()));
  Value first = f.value(scan.inputs[0].whole);
  if (const Fact fact = f.fact(first); fact.runtimes_disagree_on_shape() && fact.shape) {
    first = for_onnxruntime::hide_sizes(first, fact.rank(), f);
  }
  return f.named("steps", f.gather(f.op("Shape", {first}), f.number(Type::int64, 0), 0));
}

/// After no step at all, a runtime has seen no dynamic dimension of an output, and takes 0 for it. A Reshape puts that
/// right, if a state has the shape of a step.
void restore_dynamic_dims(Scan::ScannedTensor& output, const Scan& scan, NodeFactory& f) {
  const auto state =
      std::ranges::find_if(scan.states, [&](const Scan::State& each) { return each.fact.shape == output.fact.shape; });
  const Sizes sizes = output.fact.shape.value_or(Sizes());
  if (is_known(scan.steps) || all_known(sizes) || std::ranges::count(sizes, kUnknown) > 0 ||
      state == scan.states.end()) {
    return;
  }
  const Value stacked = f.promise("stacked", scan.fact_of_all_steps(output));
  const Value shape = f.concat({f.ints({0}), f.op("Shape", {f.value(state->initial)})}, 0);
  f.bind(f.op("Reshape", {stacked, shape}), std::exchange(output.whole, stacked.name));
}

/// Before opset 11 a Loop needs a state, and the opset may still be lowered.
Scan::State idle_state(NodeFactory& f) {
  const std::string name = f.fresh("idle");
  return {.initial = f.name_of(f.number(Type::float32, 0)),
          .current = name,
          .next = name,
          .fact = {Type::float32, Sizes()}};
}

}  // namespace

void emit_loop(Scan scan, NodeFactory& factory) {
  run_forward_along_first_axis(scan, factory);
  const Value steps = trip_count(scan, factory);
  for (Scan::ScannedTensor& output : scan.outputs) restore_dynamic_dims(output, scan, factory);

  const std::string step = factory.fresh("step_number");
  const NameSet read = read_names(scan);
  Nodes nodes;
  for (const Scan::ScannedTensor& input : std::exchange(scan.inputs, {})) {
    if (read.contains(input.step)) *nodes.Add() = make_node("Gather", {input.whole, step}, input.step);
  }
  nodes.MergeFrom(scan.body);
  scan.body = std::move(nodes);

  if (scan.states.empty()) scan.states.push_back(idle_state(factory));

  // The node and its body each take two values before the states, and the body returns one.
  NodeProto node = recurrence_node("Loop", scan, factory);
  node.add_input(factory.name_of(steps));
  node.add_input(factory.name_of(factory.number(Type::boolean, 1)));
  std::rotate(node.mutable_input()->pointer_begin(), node.mutable_input()->pointer_end() - 2,
              node.mutable_input()->pointer_end());
  const std::string goes_on = factory.fresh("goes_on");
  scan.states.insert(scan.states.begin(), {.current = goes_on, .next = goes_on, .fact = {Type::boolean, Sizes()}});
  GraphProto body = body_graph(scan, factory);
  *body.add_input() = declare(step, {Type::int64, Sizes()});
  std::rotate(body.mutable_input()->pointer_begin(), body.mutable_input()->pointer_end() - 1,
              body.mutable_input()->pointer_end());
  set_attribute(node, graph_attr("body", std::move(body)));
  factory.add(std::move(node));
}

}  // namespace scanify
