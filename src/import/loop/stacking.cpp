#include "src/import/loop/stacking.hpp"

#include <algorithm>
#include <set>

#include "onnx_rewrite/analysis/lists.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/scan/body.hpp"

namespace scanify {
namespace {

/// The sizes that come from outside the body. Any other dynamic one may differ from step to step.
std::set<Size, Size::Order> sizes_from_outside(const Scan& scan, Scope& body) {
  NameSet names = read_names(scan);
  for (const std::string& name : varying_names(scan)) names.erase(name);
  for (const Scan::State& state : scan.states) names.insert(state.initial);
  std::set<Size, Size::Order> sizes;
  for (const std::string& name : names) {
    const Fact fact = body.fact(name);
    for (const Sizes& some : {fact.shape.value_or(Sizes()), fact.content.value_or(Sizes())}) {
      sizes.insert(some.begin(), some.end());
    }
  }
  return sizes;
}

}  // namespace

Nodes lists_to_outputs(Scan& scan, NodeFactory& outer) {
  Nodes lists;
  std::vector<Scan::ScannedTensor> items;
  Body body(scan, outer);
  for (Scan::State& state : scan.states) {
    const NodeProto* first = body.producer(state.initial);
    const NodeProto* append = body.producer(state.next);
    if (state.last.empty() || first == nullptr || !is_op(*first, "SequenceEmpty") || append == nullptr ||
        !is_op(*append, "SequenceInsert") || input_of(*append, 0) != state.current || !input_of(*append, 2).empty()) {
      continue;
    }
    items.push_back({.whole = outer.fresh("stacked"), .step = input_of(*append, 1)});
    NodeProto& split = *lists.Add() = make_node("SplitToSequence", {items.back().whole}, state.last);
    split.set_name(outer.fresh("SplitToSequence"));
    set_attribute(split, int_attr("keepdims", 0));
    state.last.clear();  // It is dead now, unless the body reads the list.
  }
  scan.outputs.insert(scan.outputs.end(), items.begin(), items.end());
  return lists;
}

Obstacle prove_lists_stack(const Nodes& lists, const Scan& scan, Scope& body) {
  if (lists.empty()) return std::nullopt;
  // Those for which ONNX Runtime has a SplitToSequence.
  const std::set<Type> types{Type::float16, Type::float32, Type::float64, Type::int32, Type::int64, Type::boolean};
  const std::set<Size, Size::Order> steady = sizes_from_outside(scan, body);
  for (const NodeProto& list : lists) {
    const Fact& item = std::ranges::find(scan.outputs, list.input(0), &Scan::ScannedTensor::whole)->fact;
    if (!types.contains(item.type)) return decline("it makes a list of {}", name_of(item.type));
    for (const Size& size : item.shape.value_or(Sizes())) {
      if (!is_known(size) && !steady.contains(size)) {
        return decline("the items of {} may differ in shape", quote(list.output(0)));
      }
    }
  }
  return std::nullopt;
}

Value end_to_end(const Value& steps, int64_t axis, const Value& like, NodeFactory& f) {
  const int64_t rank = f.fact(like).rank();
  Values sizes;
  for (int64_t at = 0; at < rank; ++at) sizes.push_back(at == axis ? f.ints({-1}) : f.size(like, at));
  return f.op("Reshape", {f.move_axis(steps, rank + 1, 0, axis), f.concat(sizes, 0)});
}

std::optional<Patch> stack_directly(const Site& site) {
  if (!is_op(site.node, "ConcatFromSequence")) return std::nullopt;
  const std::optional<StepList> list = read_step_list(input_of(site.node, 0), site.graph);
  if (!list || list->axis != 0 || list->keeps_axis) return std::nullopt;
  NodeFactory f(site.graph, label_of(site.node));
  Value steps = f.value(list->whole);
  const Fact step = f.fact(steps).step(0);
  const bool stacks = int_attribute(site.node, "new_axis", 0) != 0;
  const int64_t rank = std::ssize(step.shape.value_or(Sizes())) + (stacks ? 1 : 0);
  int64_t axis = int_attribute(site.node, "axis", 0);
  if (!step.shape || axis < -rank || axis >= rank) return std::nullopt;
  axis = checked_axis(axis, rank);
  if (!stacks && step.dim(axis) != 1) {
    steps = end_to_end(steps, axis, f.gather(steps, f.number(Type::int64, 0), 0), f);
  } else {
    steps = f.move_axis(stacks ? steps : f.squeeze(steps, axis + 1), rank, 0, axis);
  }
  f.bind(steps, output_of(site.node, 0));
  return f.take_patch();
}

}  // namespace scanify
