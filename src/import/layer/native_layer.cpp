#include "src/import/layer/native_layer.hpp"

#include <utility>

#include "onnx_rewrite/graph/node.hpp"
#include "src/import/layer/attributes.hpp"

namespace scanify {

NodeProto normalized_layer(NodeProto node, const Layer& layer, Names& names) {
  set_plain_attributes(node, layer);
  node.set_name(label_of(node));
  for (int at = 0; at <= layer.states(); ++at) {
    if (output_of(node, at).empty()) set_output(node, at, names.fresh(node.name() + "/unused"));
  }
  return node;
}

void repeat_single_row_states(NodeProto& node, const Layer& layer, NodeFactory& f) {
  const int64_t axis = layer.batch_axis();
  if (f.scope().fact(layer.x).dim(axis) == 1) return;
  const char* repeat = f.opset() < 8 ? "Tile" : "Expand";  // Opset 7 has no Expand.
  for (int at = 0; at < layer.states(); ++at) {
    const std::string& state = layer.initial_states[at];
    if (f.scope().fact(state).dim(axis) != 1) continue;
    Values shape(3, f.ints({1}));
    shape[axis] = f.size(f.value(layer.x), axis);
    node.set_input(kFirstStateInput + at, f.name_of(f.op(repeat, {f.folded(state), f.concat(shape, 0)})));
  }
}

void keep_states_of_empty_rows(NodeProto& node, const Layer& layer, const NameSet& carried_states, NodeFactory& f) {
  for (int at = 0; at < layer.states() && !layer.lengths.empty(); ++at) {
    if (!carried_states.contains(state_name(at))) continue;
    const Value lengths = f.unsqueeze(f.value(layer.lengths), layer.batch_first ? Ints{1, 2} : Ints{1});
    const Value has_steps = f.op("Less", {f.number(Type::int32, 0), lengths});
    const Value last = f.promise("last_" + state_name(at), f.scope().fact(layer.last_states[at]));
    node.set_name(label_of(node));
    node.set_output(kFirstStateOutput + at, last.name);
    f.bind(f.op("Where", {has_steps, last, f.value(node.input(kFirstStateInput + at))}), layer.last_states[at]);
  }
}

}  // namespace scanify
