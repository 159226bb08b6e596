#include "src/workarounds/workarounds.hpp"

#include "onnx_rewrite/analysis/disagreements.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "src/import/layer/layer.hpp"
#include "src/workarounds/rules.hpp"

namespace scanify::workarounds {
namespace {

using NodeTest = std::function<bool(const NodeProto&)>;

/// Applies the rewrite to the nodes that pass the test. Returns whether it changed any.
bool apply_to(const NodeTest& is_candidate, const Rewrite& rewrite, Editor& editor) {
  if (!any_node(editor.graph().node(), is_candidate)) return false;
  bool has_changed = false;
  Graph(editor, kTrustOnlyFixedSizes).rewrite_nested([&](const Site& site) {
    std::optional<Patch> patch = is_candidate(site.node) ? rewrite(site) : std::nullopt;
    has_changed = has_changed || patch;
    return patch;
  });
  return has_changed;
}

NodeTest nodes_of(std::string_view op_type) {
  return [=](const NodeProto& node) { return is_op(node, op_type); };
}

}  // namespace

OwnPatterns find_own_patterns(Editor& editor, const NameSet& former_inputs) {
  OwnPatterns own{find_dequantize_readers(editor, former_inputs)};
  if (!has_op(editor.graph().node(), "MaxPool")) return own;
  visit_nodes(editor, [&](const Site& site) {
    if (pools_a_padded_value(site)) own.padded_pools.insert(editor.names().original(label_of(site.node)));
  });
  return own;
}

Applied work_around_faults(Editor& editor, const Target& runtime, const OwnPatterns& own, const Changes& changes) {
  const auto may_have_a_computed_shape = [&](const NodeProto& node) {
    return is_op(node, "Reshape") && editor.constants().find(input_of(node, 1)) == nullptr;
  };
  const auto separate_new_pads = [&](const Site& site) {
    const bool is_new =
        pools_a_padded_value(site) && !own.padded_pools.contains(editor.names().original(label_of(site.node)));
    return is_new ? std::optional(keep_pool_apart_from_pad(site)) : std::nullopt;
  };

  bool has_changed = false;
  if (changes.has_new_nodes_or_constants) {
    has_changed |= apply_to(may_have_a_computed_shape, fold_reshape_shape, editor);
    has_changed |= apply_to(nodes_of("TopK"), fold_top_k_count, editor);
  }
  has_changed |= keep_dequantized_values_exact(editor, own, changes.dequantized_weights);

  bool has_guards = false;
  if (runtime.may_have(Fault::trusts_inferred_sizes)) {
    if (changes.has_newly_known_sizes) has_guards |= apply_to(may_be_inferred_wrongly, hide_operand_sizes, editor);
    if (changes.moves_to_opset_10) has_guards |= apply_to(nodes_of("Slice"), hide_slice_ends, editor);
  }
  if (runtime.may_have(Fault::fuses_pad_into_max_pool)) {
    has_guards |= apply_to(nodes_of("MaxPool"), separate_new_pads, editor);
  }
  if (changes.is_new_layer &&
      (runtime.may_have(Fault::layers_drop_nan) || runtime.may_have(Fault::layers_abort_when_empty))) {
    has_guards |= apply_to(changes.is_new_layer, [&](const Site& site) { return guard_layer(site, runtime); }, editor);
  }
  if (changes.has_hoisted_layers && runtime.may_have(Fault::layers_abort_when_empty)) {
    const auto is_an_old_layer = [&](const NodeProto& node) {
      return is_layer(node) && !(changes.is_new_layer && changes.is_new_layer(node));
    };
    has_guards |= apply_to(is_an_old_layer, guard_against_empty_input, editor);
  }
  if (runtime.may_have(Fault::reads_types_from_names)) rename_misread_values(editor);
  return {has_changed || has_guards, has_guards};
}

}  // namespace scanify::workarounds
