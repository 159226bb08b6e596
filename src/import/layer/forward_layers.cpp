#include "src/import/layer/forward_layers.hpp"

#include "onnx_rewrite/graph/node.hpp"
#include "src/import/layer/native_layer.hpp"

namespace scanify {
namespace {

/// Reverses X, or a Y without its axis of directions. The padding of each row stays at its end.
Value reversed_steps(const Value& steps, const Layer& layer, NodeFactory& f) {
  if (layer.lengths.empty()) return f.reverse(steps, layer.time_axis());
  // ONNX Runtime leaves a row of length 0 unwritten. Reversing one step changes nothing either.
  const Value lengths = f.cast(f.folded(layer.lengths), Type::int64);
  const Value is_empty = f.op("Equal", {lengths, f.number(Type::int64, 0)});
  return f.op("ReverseSequence", {steps, lengths + f.cast(is_empty, Type::int64)},
              {int_attr("time_axis", layer.time_axis()), int_attr("batch_axis", layer.batch_axis())});
}

/// Gives Y and the last states of one direction.
Values one_direction(const NodeProto& original, Layer layer, int64_t direction, NodeFactory& f) {
  const bool is_backward = layer.is_backward(direction);
  const int64_t directions = layer.directions();
  const auto own_part = [&](const std::string& name, int64_t axis) {
    if (name.empty() || directions == 1) return name;
    return f.name_of(f.slice(f.folded(name), axis, direction, direction + 1));
  };
  if (is_backward) layer.x = reversed_steps(f.value(layer.x), layer, f).name;
  for (std::string& state : layer.initial_states) state = own_part(state, layer.time_axis());
  layer.activations = {layer.activations[direction]};
  layer.direction = "forward";

  NodeProto node = make_node(original.op_type(), {layer.x}, f.fresh("Y"));
  node.set_name(f.fresh(original.op_type()));
  for (int at = 1; at < original.input_size(); ++at) {
    const int state = at - kFirstStateInput;
    if (state >= 0 && state < layer.states()) {
      node.add_input(layer.initial_states[state]);
    } else {
      node.add_input(at == kLengthsInput ? layer.lengths : own_part(original.input(at), 0));
    }
  }
  node = normalized_layer(std::move(node), layer, f.editor().names());
  repeat_single_row_states(node, layer, f);
  Values results;
  for (const std::string& output : node.output()) results.push_back(f.value(output));
  f.add(std::move(node));
  if (is_backward) {
    const int64_t axis = layer.time_axis() + 1;
    results[0] = f.unsqueeze(reversed_steps(f.squeeze(results[0], axis), layer, f), {axis});
  }
  return results;
}

}  // namespace

Patch as_forward_layers(const Site& site, const Layer& layer, NodeFactory& f) {
  std::vector<Values> by_output(1 + layer.states());
  for (int64_t direction = 0; direction < layer.directions(); ++direction) {
    NodeFactory section = f.section(layer.is_backward(direction) ? "backward" : "forward");
    for (size_t at = 0; const Value& result : one_direction(site.node, layer, direction, section)) {
      by_output[at++].push_back(f.value(result.name));
    }
  }
  NameSet wanted;
  for (int at = 0; at < std::ssize(by_output); ++at) {
    const std::string& name = output_of(site.node, at);
    if (!site.graph.is_read(name)) continue;
    site.graph.fact(name);  // The graph keeps it. The operator's own inference knows more than that of its parts.
    // The directions are on the axis after time in Y, and in the place of time in a state.
    f.bind(f.concat(by_output[at], layer.time_axis() + (at == 0 ? 1 : 0)), *wanted.insert(name).first);
  }
  Patch patch = f.take_patch();
  remove_dead_nodes(patch.nodes, wanted);
  return patch;
}

}  // namespace scanify
