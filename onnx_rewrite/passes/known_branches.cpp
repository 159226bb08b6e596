#include "onnx_rewrite/passes/known_branches.hpp"

#include <algorithm>

#include "onnx_rewrite/factory/copy.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"

namespace onnx_rewrite {
namespace {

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

Patch inlined(const GraphProto& branch, const Site& site, const RepeatedNames& repeated) {
  NodeFactory factory(site.graph, label_of(site.node));
  Names& names = factory.editor().names();
  Renames renames;
  Nodes nodes = fresh_constants(branch, renames, factory);
  for (NodeProto node : branch.node()) {
    for (const std::string& output : node.output()) {
      if (repeated.values.contains(output)) renames[output] = names.fresh_for_copy(output, output);
    }
    if (repeated.nodes.contains(node.name())) node.set_name(names.fresh_for_copy(node.name(), node.name()));
    rename_values(node, renames);
    nodes.Add(std::move(node));
  }
  for (int at = 0; at < site.node.output_size(); ++at) {
    factory.bind(factory.value(renamed(branch.output(at).name(), renames)), site.node.output(at));
  }
  nodes.MergeFrom(factory.take_patch().nodes);
  return {std::move(nodes)};
}

}  // namespace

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

void inline_known_branches(Editor& editor) {
  if (!has_op(editor.graph().node(), "If")) return;
  const RepeatedNames repeated(editor.graph());
  Graph(editor, kTrustOnlyFixedSizes).rewrite_nested([&](const Site& site) {
    const GraphProto* branch = known_branch(site.node, site.graph);
    return branch != nullptr ? std::optional(inlined(*branch, site, repeated)) : std::nullopt;
  });
}

}  // namespace onnx_rewrite
