#include "src/emit/native/prepare.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "src/emit/unroll.hpp"
#include "src/import/layer/import_layer.hpp"
#include "src/scan/body.hpp"
#include "src/scan/tidy/tidy.hpp"

namespace scanify::native {
namespace {

/// Adds axes after the first, so that the steps come before all the axes of a step of this rank.
Value with_steps_of_rank(const Value& whole, int64_t rank, NodeFactory& f) {
  Ints added = first_numbers(rank + 1 - f.fact(whole).rank());
  for (int64_t& axis : added) ++axis;
  return added.empty() ? whole : f.unsqueeze(whole, added);
}

}  // namespace

void decompose_inner_layers(Scan& scan, NodeFactory& outer) {
  if (std::ranges::none_of(scan.body, is_layer)) return;
  Body(scan, outer).rewrite([&](const Site& site) -> std::optional<Patch> {
    if (!is_layer(site.node)) return std::nullopt;
    const Layer layer = read_layer(site.node, site.graph, false);
    if (site.graph.fact(layer.x).dim(layer.time_axis()) != 1) return std::nullopt;
    NodeFactory f(site.graph, outer.prefix());
    for (const Scan& step : import_layer(site, layer, {Backward::direction_attributes}, f)) Unroller().emit(step, f);
    return f.take_patch();
  });
  hoist_invariants(scan, outer);
}

void hoist_pointwise_nodes(Scan& scan, NodeFactory& outer) {
  NameSet varying = varying_names(scan);
  std::unordered_map<std::string, size_t> inputs;  // The key is the name of a step.
  for (size_t at = 0; at < scan.inputs.size(); ++at) {
    if (scan.inputs[at].axis == 0 && !scan.inputs[at].backward) inputs[scan.inputs[at].step] = at;
  }
  const auto is_input = [&](const std::string& name) { return inputs.contains(name); };
  const auto outer_name = [&](const std::string& name) {
    return is_input(name) ? scan.inputs[inputs[name]].whole : name;
  };
  const auto is_available_outside = [&](const std::string& name) {
    return name.empty() || ((is_input(name) || !varying.contains(name)) && outer.scope().fact(outer_name(name)).shape);
  };
  rewrite_body(scan, outer, [&](const Site& site, NodeFactory& body) -> std::optional<Values> {
    const NodeProto& node = site.node;
    const bool is_pointwise = traits_of(node).elements == Elements::pointwise || is_op(node, "Cast");
    const Fact result = site.graph.fact(output_of(node, 0));
    // The other operands of these two cannot have an axis of steps.
    const auto read_inputs = std::ranges::count_if(node.input(), is_input);
    const bool fits =
        is_any_op(node, {"Clip", "PRelu"}) ? read_inputs == 1 && is_input(node.input(0)) : read_inputs > 0;
    if (!is_pointwise || !fits || !result.shape || !std::ranges::all_of(node.input(), is_available_outside)) {
      return std::nullopt;
    }
    Values operands;
    for (const std::string& name : node.input()) {
      const Value operand = outer.value(outer_name(name));
      operands.push_back(is_input(name) ? with_steps_of_rank(operand, result.rank(), outer) : operand);
    }
    const Value whole = outer.op(node.op_type(), operands, {node.attribute().begin(), node.attribute().end()});
    const std::string step = outer.fresh("step");
    inputs[step] = scan.inputs.size();
    varying.insert(step);
    scan.inputs.push_back({whole.name, step, {result.type, result.shape}});
    site.graph.assume(step, scan.inputs.back().fact);
    return Values{body.value(step)};
  });
}

}  // namespace scanify::native
