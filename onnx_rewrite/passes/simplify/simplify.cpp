#include "onnx_rewrite/passes/simplify/simplify.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/evaluate.hpp"
#include "onnx_rewrite/passes/declarations.hpp"
#include "onnx_rewrite/passes/known_branches.hpp"
#include "onnx_rewrite/passes/simplify/rules.hpp"

namespace onnx_rewrite {
namespace {

/// How often what one rule made is shown to the rules again.
constexpr int kMoreTimes = 8;
/// A round may settle the condition of an If, whose branch may settle that of another.
constexpr int kMaxRounds = 16;
/// A node that a fusion has left unread may keep another from applying, until it is pruned.
constexpr int kFusionRounds = 3;

/// Returns whether it left an If whose condition is known.
bool apply_rules(Editor& editor) {
  Graph main(editor, kTrustOnlyFixedSizes);
  SizesSeen sizes;
  bool knows_a_branch = false;
  const auto first_that_applies = [&](const Site& site) {
    knows_a_branch = knows_a_branch || known_branch(site.node, site.graph) != nullptr;
    for (const auto rule : {fold_constant, remove_no_op, merge_with_previous_reshape, make_shape_constant,
                            list_all_pads, bypass_sequence}) {
      if (std::optional<Patch> patch = rule(site)) return patch;
    }
    return sizes.reused(site);
  };
  main.rewrite_nested(first_that_applies, kMoreTimes);
  declare_output_sizes(main);
  return knows_a_branch;
}

/// Makes initializers of the constants that cannot be computed with, such as strings and 4-bit weights. Folding has
/// taken the others.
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

/// An empty name at the end says nothing, and some runtimes take it for an operand.
void drop_absent_operands(GraphProto& graph) {
  for (NodeProto& node : *graph.mutable_node()) {
    while (!node.input().empty() && node.input().rbegin()->empty() && is_standard_domain(node.domain()) &&
           subgraphs(node).empty()) {
      node.mutable_input()->RemoveLast();
    }
  }
}

/// An Identity that only names an output gives that name to the node before it.
void drop_copies_to_outputs(GraphProto& graph) {
  NameSet copied;
  for (const NodeProto& node : graph.node()) {
    if (is_op(node, "Identity")) copied.insert(input_of(node, 0));
  }
  if (copied.empty()) return;
  NameSet outputs;
  for (const ValueInfoProto& output : graph.output()) outputs.insert(output.name());
  NameSet produced;
  Renames renames;
  remove_where(*graph.mutable_node(), [&](const NodeProto& node) {
    const std::string& source = input_of(node, 0);
    const std::string& copy = output_of(node, 0);
    const bool goes = is_op(node, "Identity") && !copy.empty() && outputs.contains(copy) && produced.contains(source) &&
                      !outputs.contains(source) && renames.emplace(source, copy).second;
    for (const std::string& output : node.output()) {
      if (copied.contains(output)) produced.insert(output);
    }
    return goes;
  });
  if (renames.empty()) return;
  for (NodeProto& node : *graph.mutable_node()) rename_values(node, renames);
  remove_where(*graph.mutable_value_info(), [&](const ValueInfoProto& info) { return renames.contains(info.name()); });
}

}  // namespace

void fold_constants(Editor& editor) { Graph(editor, kTrustOnlyFixedSizes).rewrite_nested(fold_constant, kMoreTimes); }

void fold_stored_values(Editor& editor) {
  const auto fold_if_stored = [](const Site& site) {
    return reads_only_stored_values(site.node, site.graph) ? fold_constant(site) : std::nullopt;
  };
  Graph(editor, kTrustOnlyFixedSizes).rewrite_nested(fold_if_stored, kMoreTimes);
}

void simplify(Editor& editor) {
  editor.names().make_unique(editor.graph());
  editor.spare_nothing();
  inline_known_branches(editor);
  for (int round = 1; apply_rules(editor) && round < kMaxRounds; ++round) inline_known_branches(editor);
  editor.prune();
  for_each_graph(editor.graph(), [](GraphProto& graph) {
    store_other_constants(graph);
    drop_absent_operands(graph);
    drop_copies_to_outputs(graph);
  });
}

void fuse(Editor& editor, const std::vector<FusionRule>& more_rules) {
  std::vector<FusionRule> rules{scatter_as_concat,     read_part_at_its_source,  shuffle_as_concat,
                                as_cheaper_activation, fold_batch_normalization, fold_unfolding};
  rules.insert(rules.end(), more_rules.begin(), more_rules.end());
  for (int round = 0; round < kFusionRounds; ++round) {
    bool has_fused = false;
    const auto first_that_applies = [&](const Site& site) -> std::optional<Patch> {
      if (output_of(site.node, 0).empty()) return std::nullopt;
      for (const FusionRule rule : rules) {
        std::optional<Patch> patch = rule(site);
        has_fused = has_fused || patch;
        if (patch) return patch;
      }
      return has_fused ? remove_no_op(site) : std::nullopt;
    };
    Graph(editor, kTrustOnlyFixedSizes).rewrite_nested(first_that_applies, kMoreTimes);
    if (!has_fused) return;
    simplify(editor);
  }
}

bool merge_reshapes(Editor& editor, const Accepts& accepts) {
  bool has_merged = false;
  Graph(editor, kTrustOnlyFixedSizes).rewrite_nested([&](const Site& site) {
    std::optional<Patch> patch = merge_with_previous_reshape(site);
    const auto is_accepted = [&](const NodeProto& node) { return accepts(node, site.graph); };
    if (patch && !std::ranges::all_of(patch->nodes, is_accepted)) patch.reset();
    has_merged = has_merged || patch;
    return patch;
  });
  return has_merged;
}

}  // namespace onnx_rewrite
