#include "src/dynamic/traced_node.hpp"

#include <algorithm>
#include <numeric>

#include "onnx_rewrite/analysis/infer.hpp"

namespace scanify::dynamic {

void DynamicAxis::require_even_growth(int64_t stride) const {
  const int64_t steps = growth.if_known().value_or(stride);
  if (stride > 0 && steps % stride != 0) throw UnevenGrowth(stride / std::gcd(steps, stride));
}

Trace::Trace(Editor& editor, const TracedDim& dim, int64_t growth)
    : length(dim.length), growth(growth), traced(editor), longer(editor) {
  for (const ValueInfoProto& input : editor.graph().input()) {
    // Both scopes get the same symbols for the other dynamic dimensions.
    Fact fact = traced.fact(input.name());
    const auto axis = dim.axes.find(input.name());
    for (const auto& [scope, size] : {std::pair(&traced, length), std::pair(&longer, length + growth)}) {
      if (std::optional<Sizes>& shape = fact.shape; shape && axis != dim.axes.end()) shape->at(axis->second) = size;
      scope->assume(input.name(), fact);
    }
    if (axis != dim.axes.end()) with_steps.insert(input.name());
  }
}

Trace::Trace(TracedNode& owner, const GraphProto& subgraph)
    : length(owner.trace.length),
      growth(owner.trace.growth),
      traced(owner.scope, subgraph, subgraph_inputs(owner.node, owner.scope)),
      longer(owner.f.scope(), subgraph, subgraph_inputs(owner.current(), owner.f.scope())) {
  for_each_read(owner.node, [&](const std::string& name) {
    if (traced.defines(name)) return;
    if (owner.trace.with_steps.contains(name)) with_steps.insert(name);
    if (owner.trace.folded_batches.contains(name)) folded_batches[name] = owner.trace.folded_batches.at(name);
    if (owner.trace.summarized_steps.contains(name)) summarized_steps[name] = owner.trace.summarized_steps.at(name);
  });
  for (const ValueInfoProto& input : subgraph.input()) {
    if (!dynamic_axes(input.name()).empty()) with_steps.insert(input.name());
  }
}

std::vector<DynamicAxis> Trace::dynamic_axes(const std::string& name) {
  const Fact before = traced.fact(name);
  const Fact after = longer.fact(name);
  std::vector<DynamicAxis> axes;
  for (int64_t axis = 0; before.rank() == after.rank() && axis < before.rank(); ++axis) {
    const Size added = after.dim(axis) - before.dim(axis);
    if (added.is_positive()) axes.push_back({axis, before.dim(axis), added});
  }
  return axes;
}

TracedNode::TracedNode(const NodeProto& node, Trace& trace)
    : NodeView{node, trace.traced}, trace(trace), f(trace.longer, label_of(node)) {}

std::optional<DynamicAxis> TracedNode::dynamic_axis(int operand, int64_t axis) const {
  const std::vector<DynamicAxis> axes = dynamic_axes(operand);
  const auto found = std::ranges::find(axes, axis < 0 ? axis + input(operand).rank() : axis, &DynamicAxis::axis);
  return found != axes.end() ? std::optional(*found) : std::nullopt;
}

std::optional<Sizes> TracedNode::fixed_list(int operand) const {
  const std::optional<Sizes> list = input(operand).content;
  return list == trace.longer.fact(input_of(node, operand)).content ? list : std::nullopt;
}

Value TracedNode::measure(int operand, int64_t axis) {
  // NodeFactory::size would give the number that the longer length has.
  return f.op("Gather", {f.op("Shape", {f.value(node.input(operand))}), f.ints({axis})});
}

void TracedNode::replace_operand(int operand, const Value& value) {
  set_input(repaired ? *repaired : repaired.emplace(node), operand, f.name_of(value));
}

void TracedNode::replace_element(int operand, int64_t index, const Value& element) {
  const Value list = f.folded(input_of(current(), operand));
  Values parts{input(operand).type == Type::int64 ? element : f.cast(element, input(operand).type)};
  if (index > 0) parts.insert(parts.begin(), f.slice(list, 0, 0, index));
  if (input(operand).dim(0) != index + 1) parts.push_back(f.slice(list, 0, index + 1, kPastTheEnd));
  replace_operand(operand, f.concat(parts, 0));
}

std::string ambiguity_text(const std::string& reason) {
  return fmt::format("the model's length was traced, and {}; export it with a dynamic length, or with another one",
                     reason);
}

void fail_as_ambiguous(const std::string& reason) { throw InputError(ambiguity_text(reason)); }

}  // namespace scanify::dynamic
