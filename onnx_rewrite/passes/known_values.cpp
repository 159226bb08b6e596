#include "onnx_rewrite/passes/known_values.hpp"

#include <algorithm>

#include "onnx_rewrite/factory/copy.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/rewrite/rewrite.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {
namespace {

constexpr Trust kSizesOnly{.dimension_names = false};

/// Separate graphs may use one name, for values or for nodes. It must change when they become one graph.
struct RepeatedNames {
  explicit RepeatedNames(GraphProto& main) {
    NameSet seen_values;
    NameSet seen_nodes;
    for_each_graph(main, [&](const GraphProto& graph) {
      for (const std::string& name : defined_names(graph)) {
        if (!seen_values.insert(name).second) values.insert(name);
      }
      for (const NodeProto& node : graph.node()) {
        if (!node.name().empty() && !seen_nodes.insert(node.name()).second) nodes.insert(node.name());
      }
    });
  }

  NameSet values;
  NameSet nodes;
};

Nodes inlined(const GraphProto& branch, const Site& site, const RepeatedNames& repeated) {
  NodeFactory factory(site.scope, label_of(site.node));
  Names& names = factory.editor().names();
  Renames renames;
  Nodes nodes = fresh_constants(branch, renames, factory);
  for (NodeProto node : branch.node()) {
    for (const std::string& output : node.output()) {
      if (repeated.values.contains(output)) renames[output] = names.fresh(output);
    }
    if (repeated.nodes.contains(node.name())) node.set_name(names.fresh(node.name()));
    rename_values(node, renames);
    nodes.Add(std::move(node));
  }
  for (int at = 0; at < site.node.output_size(); ++at) {
    factory.bind(factory.value(renamed(branch.output(at).name(), renames)), site.node.output(at));
  }
  nodes.MergeFrom(factory.take());
  return nodes;
}

/// Null unless the node is an If that can give way to it.
const GraphProto* known_branch(const NodeProto& node, Scope& scope) {
  const Size condition = is_op(node, "If") ? scope.fact(input_of(node, 0)).only_element() : kUnknown;
  const AttributeProto* branch = find_attribute(node, condition != 0 ? "then_branch" : "else_branch");
  if (!is_known(condition) || branch == nullptr || !branch->g().input().empty()) return nullptr;
  // Identity takes a sequence from opset 14, and an optional from 16.
  const auto can_copy = [&](const std::string& output) {
    return scope.editor().opset() >= 16 || scope.fact(output).type != Type::unknown;
  };
  const bool fits = branch->g().output_size() == node.output_size() && std::ranges::all_of(node.output(), can_copy);
  return fits ? &branch->g() : nullptr;
}

bool is_computed_reshape(const NodeProto& node, Scope& scope) {
  const NodeProto* source = is_op(node, "Reshape") ? scope.producer(input_of(node, 1)) : nullptr;
  return source != nullptr && !is_op(*source, "Constant");
}

/// Nothing unless the node is a Reshape whose shape can be a constant.
std::optional<Ints> known_shape(const NodeProto& node, Scope& scope) {
  const Fact operand = is_op(node, "Reshape") ? scope.fact(input_of(node, 1)) : Fact();
  std::optional<Ints> shape = operand.fixed_content();
  if (!shape || operand.rank() != 1) return std::nullopt;
  // All zeros leave the value as it is, so that Reshape is there for being computed: see `hide_sizes`.
  return !shape->empty() && *shape == Ints(shape->size(), 0) ? std::nullopt : shape;
}

}  // namespace

void inline_known_branches(Editor& editor) {
  if (!has_op(editor.graph().node(), "If")) return;
  const RepeatedNames repeated(editor.graph());
  Scope scope(editor, kSizesOnly);
  rewrite_nodes(scope, [&](const Site& site) {
    const GraphProto* branch = known_branch(site.node, site.scope);
    return branch != nullptr ? std::optional(inlined(*branch, site, repeated)) : std::nullopt;
  });
}

void fold_reshape_shapes(Editor& editor) {
  if (!has_op(editor.graph().node(), "Reshape")) return;
  Scope scope(editor, kSizesOnly);
  rewrite_nodes(scope, [&](const Site& site) -> std::optional<Nodes> {
    const std::optional<Ints> shape = known_shape(site.node, site.scope);
    if (!shape) return std::nullopt;
    NodeProto node = site.node;
    if (is_computed_reshape(node, site.scope)) node.set_input(1, editor.constants().add(int_list(*shape), "shape"));
    // With all its sizes spelled out, it does not matter which shape the data has.
    const NodeProto* before = site.scope.producer(node.input(0));
    if (before != nullptr && is_computed_reshape(*before, site.scope) && !known_shape(*before, site.scope) &&
        std::ranges::all_of(*shape, [](int64_t size) { return size > 0; })) {
      node.set_input(0, before->input(0));
    }
    if (std::ranges::equal(node.input(), site.node.input())) return std::nullopt;
    Nodes nodes;
    nodes.Add(std::move(node));
    return nodes;
  });
}

}  // namespace onnx_rewrite
