#include "src/loops/stacking.hpp"

#include <algorithm>
#include <numeric>

#include "onnx_rewrite/graph/node.hpp"
#include "src/scan/body.hpp"

namespace scanify {

Nodes lists_to_outputs(Scan& scan, NodeFactory& outer) {
  Nodes lists;
  BodyScope body(scan, outer);
  for (Scan::State& state : scan.states) {
    const NodeProto* first = body.producer(state.initial);
    const NodeProto* append = body.producer(state.next);
    if (state.last.empty() || first == nullptr || !is_op(*first, "SequenceEmpty") || append == nullptr ||
        !is_op(*append, "SequenceInsert") || input_of(*append, 0) != state.current || !input_of(*append, 2).empty()) {
      continue;
    }
    scan.outputs.push_back({.whole = outer.fresh("stacked"), .step = input_of(*append, 1)});
    NodeProto& split = *lists.Add() = make_node("SplitToSequence", {scan.outputs.back().whole}, state.last);
    split.set_name(outer.fresh("SplitToSequence"));
    set_attribute(split, int_attr("keepdims", 0));
    state.last.clear();  // It is dead now, unless the body reads the list.
  }
  return lists;
}

std::optional<Nodes> stack_directly(const Site& site) {
  const NodeProto* split = site.scope.producer(input_of(site.node, 0));
  if (!is_op(site.node, "ConcatFromSequence") || split == nullptr || !is_op(*split, "SplitToSequence")) {
    return std::nullopt;
  }
  NodeFactory f(site.scope, label_of(site.node));
  Value steps = f.value(split->input(0));
  const Fact step = f.fact(steps).element(0);
  const bool stacks = int_attribute(site.node, "new_axis", 0) != 0;
  const int64_t rank = std::ssize(step.shape.value_or(Shape())) + (stacks ? 1 : 0);
  int64_t axis = int_attribute(site.node, "axis", 0);
  if (!step.shape || axis < -rank || axis >= rank || (!stacks && step.dim(axis) != 1)) return std::nullopt;
  axis = checked_axis(axis, rank);
  if (!stacks) steps = f.squeeze(steps, axis + 1);
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + 1, order.begin() + axis + 1);
  f.bind(axis == 0 ? steps : f.transpose(steps, order), output_of(site.node, 0));
  return f.take();
}

}  // namespace scanify
