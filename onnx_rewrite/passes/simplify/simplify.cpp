#include "onnx_rewrite/passes/simplify/simplify.hpp"

#include <algorithm>

#include "onnx_rewrite/passes/declarations.hpp"
#include "onnx_rewrite/passes/known_branches.hpp"
#include "onnx_rewrite/passes/simplify/rules.hpp"

namespace onnx_rewrite {
namespace {

/// A round sees its own changes as it goes. Another is needed only for the nodes that it made, and the branches that it
/// came to know.
constexpr int kMaxRounds = 16;

/// Returns whether it changed anything.
bool one_round(Graph& main, const Rewrite& rule) {
  bool has_changed = false;
  main.rewrite_nested([&](const Site& site) {
    std::optional<Patch> patch = rule(site);
    has_changed = has_changed || patch;
    return patch;
  });
  return has_changed;
}

/// For the types that cannot be computed with, such as strings and 4-bit weights. Folding has taken the others.
void store_other_constants(GraphProto& graph) {
  NameSet outputs;
  for (const ValueInfoProto& output : graph.output()) outputs.insert(output.name());
  remove_where(*graph.mutable_node(), [&](const NodeProto& node) {
    const AttributeProto* value = is_op(node, "Constant") ? find_attribute(node, "value") : nullptr;
    if (value == nullptr || outputs.contains(output_of(node, 0))) return false;
    (*graph.add_initializer() = value->t()).set_name(output_of(node, 0));
    return true;
  });
}

/// An Identity that only names an output gives that name to the node before it.
void drop_copies_to_outputs(GraphProto& graph) {
  NameSet outputs;
  NameSet produced;
  for (const ValueInfoProto& output : graph.output()) outputs.insert(output.name());
  Renames renames;
  remove_where(*graph.mutable_node(), [&](const NodeProto& node) {
    const std::string& source = input_of(node, 0);
    const bool goes = is_op(node, "Identity") && outputs.contains(output_of(node, 0)) && produced.contains(source) &&
                      !outputs.contains(source) && renames.emplace(source, node.output(0)).second;
    produced.insert(node.output().begin(), node.output().end());
    return goes;
  });
  if (renames.empty()) return;
  for (NodeProto& node : *graph.mutable_node()) rename_values(node, renames);
  remove_where(*graph.mutable_value_info(), [&](const ValueInfoProto& info) { return renames.contains(info.name()); });
}

}  // namespace

void fold_constants(Editor& editor) {
  for (int round = 0; round < kMaxRounds; ++round) {
    Graph main(editor, kTrustOnlyFixedSizes);
    if (!one_round(main, computed_now)) return;
  }
}

void simplify(Editor& editor) {
  make_names_unique(editor.graph(), editor.names());
  bool has_changed = true;
  for (int round = 0; has_changed && round < kMaxRounds; ++round) {
    inline_known_branches(editor);
    editor.prune_all();
    Graph main(editor, kTrustOnlyFixedSizes);
    SizesSeen sizes;
    has_changed = one_round(main, [&](const Site& site) {
      for (const auto rule :
           {computed_now, without_idle_work, merged_with_the_one_before, with_constant_shape, without_its_sequence}) {
        if (std::optional<Patch> patch = rule(site)) return patch;
      }
      return sizes.reused(site);
    });
    if (!has_changed) declare_output_sizes(main);
  }
  if (has_changed) editor.prune_all();
  for_each_graph(editor.graph(), store_other_constants);
  for_each_graph(editor.graph(), drop_copies_to_outputs);
}

}  // namespace onnx_rewrite
