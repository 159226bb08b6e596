#include "src/import/layer/native_layer.hpp"

#include "onnx_rewrite/graph/node.hpp"
#include "src/import/layer/attributes.hpp"
#include "src/target/onnxruntime/operators.hpp"

namespace scanify {

NativeLayer::NativeLayer(const Site& site, Layer layer)
    : graph_(site.graph), layer_(std::move(layer)), node_(site.node) {}

void NativeLayer::spell_plainly() {
  set_plain_attributes(node_, layer_);
  node_.set_name(label_of(node_));
  for (int at = 0; at <= std::ssize(layer_.last_states); ++at) {
    if (output_of(node_, at).empty()) set_output(node_, at, graph_.editor().names().fresh(node_.name() + "/unused"));
  }
}

void NativeLayer::repeat_single_row_states(NodeFactory& f) {
  const int64_t axis = layer_.batch_axis();
  if (graph_.fact(layer_.x).dim(axis) == 1) return;
  for (int at = 0; at < std::ssize(layer_.initial_states); ++at) {
    const std::string& state = layer_.initial_states[at];
    if (state != input_of(node_, kFirstStateInput + at) || graph_.fact(state).dim(axis) != 1) continue;
    Values shape(3, f.ints({1}));
    shape[axis] = f.size(f.value(layer_.x), axis);
    node_.set_input(kFirstStateInput + at, f.name_of(f.op("Expand", {f.folded(state), f.concat(shape, 0)})));
  }
}

std::vector<OuterState> NativeLayer::outer_states() const {
  std::vector<OuterState> states;
  for (size_t at = 0; at < layer_.initial_states.size(); ++at) states.push_back(outer_state(layer_, at, graph_));
  return states;
}

Value NativeLayer::set_initial_state(size_t state, const Value& start, bool broadcasts, NodeFactory& f) {
  Value initial = start;
  if (broadcasts) {
    Value one_for_each_row = f.value(layer_.x);
    for (const int64_t axis : Ints{layer_.time_axis(), 2}) {
      one_for_each_row = f.op("Gather", {one_for_each_row, f.ints({0})}, {int_attr("axis", axis)});
    }
    initial = for_onnxruntime::broadcast_like(start, one_for_each_row, f);
  }
  const std::string label = label_of(node_);
  Value last = f.promise("last_" + state_name(state), outer_state(layer_, state, graph_).fact);
  set_input(node_, kFirstStateInput + static_cast<int>(state), initial.name);
  set_output(node_, kFirstStateOutput + static_cast<int>(state), last.name);
  if (label_of(node_) != label) node_.set_name(label);

  if (!layer_.lengths.empty()) {
    // The operator returns zeros for a row of no steps, which would lose its state.
    const Value lengths = f.unsqueeze(f.value(layer_.lengths), layer_.batch_first ? Ints{1, 2} : Ints{1});
    last = f.op("Where", {f.op("Less", {f.number(Type::int32, 0), lengths}), last, initial});
  }
  if (graph_.is_read(layer_.last_states[state])) f.bind(last, layer_.last_states[state]);
  return last;
}

}  // namespace scanify
