#include <algorithm>

#include "onnx_rewrite/passes/declarations.hpp"
#include "onnx_rewrite/passes/opset/raise_opset.hpp"
#include "onnx_rewrite/passes/simplify/simplify.hpp"
#include "src/import/loop/collections.hpp"
#include "src/import/loop/import_loop.hpp"
#include "src/import/steps/roll.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {
namespace {

/// This goes by the node itself, since the table is made only once the functions are inlined.
bool is_kept(const NodeProto& node, const Plan& plan) {
  return std::ranges::count(plan.kept, node.op_type()) > 0 || std::ranges::count(plan.kept, label_of(node)) > 0;
}

bool may_be_rewritten(const NodeProto& node, const Plan& plan) {
  if (is_op(node, "Loop")) return plan.converts_loops && !is_kept(node, plan);
  const bool is_in_the_plan = is_layer(node) || (is_op(node, "Scan") && plan.converts_scans);
  return is_in_the_plan && (!is_kept(node, plan) || plan.exposed);
}

/// A layer that nobody reads is only removed, and a Loop that is no Scan stays.
bool will_emit_nodes(const Site& site, const Plan& plan) {
  if (is_layer(site.node) && plan.native == Native::always && !plan.has_target) {
    return Destination{plan, site.graph.editor().opset()}.why_not_native(site.node, site.graph).has_value();
  }
  if (!is_op(site.node, "Loop")) return plan.exposed || site.graph.is_read(site.node);
  NodeFactory discarded(site.graph, "trial");
  NodeFactory also_discarded(site.graph, "trial");
  try {
    const bool may_count_steps = plan.form == Form::unroll || plan.has_target;
    return import_loop(site, discarded) || (may_count_steps && import_counted_loop(site, true, also_discarded));
  } catch (const InputError&) {
    return false;
  }
}

bool may_multiply(const NodeProto& node) {
  const auto is_product = [](const NodeProto& inner) { return is_any_op(inner, {"Gemm", "MatMul"}); };
  return is_layer(node) || std::ranges::any_of(subgraphs(node), [&](const GraphProto* body) {
           return any_node(body->node(), is_product);
         });
}

/// A Loop or a Scan may become a layer. If the runtime's layers turn NaN into numbers, nodes must put it back.
bool may_need_nan_guard(const Plan& plan) {
  return plan.native != Native::never && !plan.requested.opset && plan.runtime.may_have(Fault::layers_drop_nan);
}

int opset_to_convert(const NodeProto& node, const Plan& plan) {
  if (!may_be_rewritten(node, plan)) return 0;
  if (!is_layer(node) && may_need_nan_guard(plan)) return workarounds::kNanGuardOpset;
  const bool is_8_bit = (plan.uses_int8() && may_multiply(node)) || is_8_bit_lstm(node);
  return is_8_bit && !is_kept(node, plan) ? kInt8Opset : kScanOpset;
}

/// Whether rolling needs the functions inlined, or may need a later opset. A model with nothing to roll gets neither.
bool must_prepare_for_rolling(Editor& editor, const Plan& plan) {
  const bool is_ready = editor.opset() >= kInt8Opset && (plan.simplifies || editor.model().proto.functions().empty());
  if (plan.rolling == Rolling::never || is_ready) return false;
  Model copy = editor.snapshot();
  Editor trial(copy);
  inline_functions(trial, [](const NodeProto& /*node*/) { return true; });
  return steps::has_runs(trial);
}

/// The first opset with all the operators that the conversion will add, or 0 if the model's own has them.
int needed_opset(Editor& editor, const Plan& plan, bool will_roll) {
  if (editor.opset() >= kInt8Opset) return 0;
  if (plan.streams() || plan.calls || plan.frees_a_length()) return kStreamOpset;
  int needed = will_roll || !plan.freed.empty() ? kScanOpset : 0;
  if (will_roll && (may_need_nan_guard(plan) || plan.uses_int8())) needed = kInt8Opset;
  visit_nodes(editor, [&](const Site& site) {
    const int opset = opset_to_convert(site.node, plan);
    if (opset > std::max(needed, editor.opset()) && will_emit_nodes(site, plan)) needed = opset;
  });
  for (const FunctionProto& function : editor.model().proto.functions()) {
    for_each_node(function.node(),
                  [&](const NodeProto& node) { needed = std::max(needed, opset_to_convert(node, plan)); });
  }
  return needed;
}

void correct_declared_sizes(Editor& editor, const Plan& plan, const ModelInputs& inputs, RecurrenceTable& table,
                            Warnings& warnings) {
  if (plan.inputs.fixes_sizes()) {
    Scope scope(editor);
    fix_declared_sizes(scope, inputs.dims);
  }
  // ONNX Runtime sizes a Scan's outputs by the declarations, where a native operator looks only at its operands.
  if (!any_node(editor.graph().node(), [&](const NodeProto& node) { return may_be_rewritten(node, plan); })) return;
  const bool will_change_length = plan.frees_a_length() || (inputs.time && inputs.time->traced_length);
  if (inputs.had_dynamic_dims && plan.form == Form::unroll && !will_change_length) {
    note_plausible_lengths(editor, inputs.dims, table);
  }
  // A model that was made dynamic by editing its inputs still declares the old sizes inside. The runtime also folds
  // declared sizes into the Shape that counts a Loop's steps, where a stale one would go unnoticed.
  if ((inputs.had_dynamic_dims || plan.form == Form::loop) && clear_unconfirmed_sizes(editor)) {
    warnings.add(
        "shapes declared inside the model fix sizes that its inputs leave dynamic; the result leaves them open");
  }
}

}  // namespace

Opsets prepare(Editor& editor, const Plan& plan, const ModelInputs& inputs, Findings& findings) {
  RecurrenceTable& table = findings.recurrences;
  Warnings& warnings = findings.warnings;
  const bool will_roll = must_prepare_for_rolling(editor, plan);
  const int needed = needed_opset(editor, plan, will_roll);
  const Opsets opsets = settle_opsets(plan, editor.opset(), needed);
  if (opsets.result > plan.opset && (!plan.has_target || plan.requested.opset)) {
    std::string_view first_with = needed == kScanOpset ? "Scan" : "DynamicQuantizeLinear";
    if (!plan.freed.empty()) first_with = "all that a freed size needs";
    if (plan.streams()) first_with = "all that --stream needs";
    if (plan.calls) first_with = "all that --sequence needs";
    warnings.add(fmt::format("the result has opset {}, the first with {}", needed, first_with));
  }

  const bool inlines_all = plan.simplifies || will_roll || opsets.result < opsets.working;
  const Inlined inlined = inline_functions(editor, [&](const NodeProto& node) {
    return inlines_all || may_be_rewritten(node, plan) || is_affected_by_raising(node, opsets.input, opsets.working);
  });
  for (const std::string& name : inlined.uncalled) warnings.add(name, "nothing calls this function, so it is left out");
  raise_opset(editor, opsets.working);
  compute_in_float32(editor, plan, findings);
  if (plan.has_target) stack_what_loops_collect(editor, [&](const NodeProto& loop) { return !is_kept(loop, plan); });

  if (plan.rolling != Rolling::never) roll_steps(editor, {plan, opsets.result}, inputs, table, warnings);
  if (plan.rolling != Rolling::never || !plan.inputs.shapes.empty()) warn_of_picks_on_a_dynamic_axis(editor, warnings);
  table.list(editor, plan.converts_scans, plan.kept, inlined);
  table.list_functions(editor.model().proto, plan.converts_scans, plan.kept);
  table.require_all_found("--keep", plan.kept);

  correct_declared_sizes(editor, plan, inputs, table, warnings);
  // Folding would put a traced length in the place of each Shape that still measures it.
  if (plan.simplifies && !plan.streams() && !plan.frees_a_length()) fold_constants(editor);
  return opsets;
}

}  // namespace scanify
