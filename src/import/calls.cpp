#include "src/import/calls.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "src/scan/body.hpp"

namespace scanify {
namespace {

void add_first_axis(ValueInfoProto& info, const ManyCalls& calls) {
  if (!declared_fact(info).shape) return;
  auto& dims = *mutable_shape(info).mutable_dim();
  if (calls.count) {
    dims.Add()->set_dim_value(*calls.count);
  } else {
    dims.Add()->set_dim_param(calls.dim_name);
  }
  std::rotate(dims.pointer_begin(), dims.pointer_end() - 1, dims.pointer_end());
}

void require_tensor(const ValueInfoProto& info) {
  if (!info.type().has_tensor_type()) fail("{} is no tensor, so it cannot hold many calls", quote(info.name()));
}

/// Gives the inputs that differ from call to call their new axis, and returns their names.
std::vector<std::string> stack_inputs(GraphProto& graph, const ManyCalls& calls) {
  NameSet shared = calls.shared_inputs;
  for (const TensorProto& tensor : graph.initializer()) shared.insert(tensor.name());
  std::vector<std::string> stacked;
  for (ValueInfoProto& input : *graph.mutable_input()) {
    if (shared.contains(input.name()) || calls.states.contains(input.name())) continue;
    require_tensor(input);
    add_first_axis(input, calls);
    stacked.push_back(input.name());
  }
  if (stacked.empty()) fail("every input is a state or a constant, so none is left to count the calls");
  return stacked;
}

/// A size that the input fixes cannot change, since the next call would refuse it.
bool keeps_its_shape(const Scan::State& state, const Fact& next) {
  for (int64_t axis = 0; axis < state.fact.rank(); ++axis) {
    if (!is_known(state.fact.dim(axis)) && state.fact.dim(axis) != next.dim(axis)) return false;
  }
  return state.fact.shape.has_value();
}

void infer_results(Scan& scan, const GraphProto& graph, NodeFactory& f) {
  Body body(scan, f);
  for (const Scan::State& state : scan.states) {
    scan.may_change_shapes = scan.may_change_shapes || !keeps_its_shape(state, body.fact(state.next));
  }
  for (Scan::ScannedTensor& output : scan.outputs) {
    const auto declared = std::ranges::find(graph.output(), output.whole, &ValueInfoProto::name);
    output.fact = {declared_fact(*declared).type, body.fact(output.step).shape};
  }
}

}  // namespace

std::vector<std::string> import_calls(Editor& editor, const ManyCalls& calls,
                                      const std::function<void(Scan, NodeFactory&)>& write) {
  GraphProto& graph = editor.graph();
  editor.names().make_unique(graph);
  Scan scan{.body = std::move(*graph.mutable_node())};
  graph.clear_node();
  graph.clear_value_info();
  std::vector<std::string> stacked = stack_inputs(graph, calls);

  Scope scope(editor);
  NodeFactory f(scope, "calls");
  Renames in_the_body;
  const auto step_of = [&](const std::string& name) { return in_the_body[name] = f.fresh_for_copy(name); };
  for (const std::string& name : stacked) {
    scan.inputs.push_back({.whole = name, .step = step_of(name), .fact = scope.fact(name).step(0)});
  }
  scan.steps = scope.fact(stacked[0]).dim(0);
  NameSet state_outputs;
  for (const auto& [input, output] : calls.states) state_outputs.insert(output);
  for (ValueInfoProto& output : *graph.mutable_output()) {
    const std::string& name = output.name();
    if (const auto state = calls.states.find(name); state != calls.states.end() && state->second == name) continue;
    if (scope.defines(name)) fail("no node computes the output {}; leave it out with --outputs", quote(name));
    const bool is_new = !in_the_body.contains(name);
    if (is_new) step_of(name);
    if (state_outputs.contains(name)) continue;
    require_tensor(output);
    add_first_axis(output, calls);
    if (is_new) scan.outputs.push_back({.whole = name, .step = in_the_body.at(name)});
  }
  for (const auto& [input, output] : calls.states) {
    if (input == output) continue;  // The model hands it through, so it is the same in every call.
    scan.states.push_back({input, step_of(input), in_the_body.at(output), output, scope.fact(input), input});
  }
  for (NodeProto& node : scan.body) {
    node.set_name(label_of(node));
    rename_values(node, in_the_body);
  }
  infer_results(scan, graph, f);

  write(std::move(scan), f);
  *graph.mutable_node() = f.take_patch().nodes;
  return stacked;
}

}  // namespace scanify
