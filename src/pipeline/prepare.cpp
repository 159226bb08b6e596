#include <algorithm>

#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/passes/declarations.hpp"
#include "onnx_rewrite/passes/opset/raise_opset.hpp"
#include "onnx_rewrite/passes/simplify/simplify.hpp"
#include "src/emit/native/guards.hpp"
#include "src/import/layer/layer.hpp"
#include "src/import/loop/import_loop.hpp"
#include "src/import/recurrence.hpp"
#include "src/pipeline/job.hpp"

namespace scanify {
namespace {

bool may_be_rewritten(const NodeProto& node, const Job& job) {
  if (is_op(node, "Loop")) return job.converts_loops() && !job.kept.contains(node);
  const bool is_looked_at = is_layer(node) || (is_op(node, "Scan") && job.may_change_existing_scans());
  return is_looked_at && (!job.kept.contains(node) || job.options.expose_state);
}

/// A layer that nobody reads is only removed, and a Loop that is no Scan stays.
bool will_emit_nodes(const Site& site, const Job& job) {
  if (is_layer(site.node) && job.asks_for_native() && job.prefers_native() && !job.target) {
    return job.why_not_native(site.node, site.graph).has_value();
  }
  if (!is_op(site.node, "Loop")) return job.options.expose_state || site.graph.is_read(site.node);
  NodeFactory discarded(site.graph, "trial");
  NodeFactory also_discarded(site.graph, "trial");
  try {
    return import_loop(site, discarded) || ((job.unrolls() || job.target) && import_counted_loop(site, also_discarded));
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

/// The first opset with all the operators that the conversion will add, or 0 if the model's own has them.
int needed_opset(Job& job) {
  if (job.streams()) return job.editor.opset() < kStreamOpset ? kStreamOpset : 0;
  int needed = 0;
  const auto opset_for = [&](const NodeProto& node) {
    if (!may_be_rewritten(node, job)) return 0;
    const bool may_need_nan_guard = !is_layer(node) && job.prefers_native() && !job.options.opset &&
                                    job.guards_layers_against(Fault::layers_drop_nan);
    if (may_need_nan_guard) return native::kNanGuardOpset;
    const bool is_8_bit = (job.quantizes() && may_multiply(node)) || is_8_bit_lstm(node);
    return is_8_bit && !job.kept.contains(node) ? kInt8Opset : kScanOpset;
  };
  if (job.editor.opset() >= kInt8Opset) return needed;
  visit_nodes(job.editor, [&](const Site& site) {
    const int opset = opset_for(site.node);
    if (opset > std::max(needed, job.editor.opset()) && will_emit_nodes(site, job)) needed = opset;
  });
  for (const FunctionProto& function : job.editor.model().proto.functions()) {
    for_each_node(function.node(), [&](const NodeProto& node) { needed = std::max(needed, opset_for(node)); });
  }
  return needed;
}

/// The opset that the result should have, unless the conversion needs a later one.
int wanted_opset(const Job& job) {
  const int own = job.editor.opset();
  const int asked = job.options.opset.value_or(own);
  if (asked > std::max(own, newest_opset())) {
    fail("--opset {} is past {}, the newest that is known", asked, newest_opset());
  }
  if (job.options.opset && asked < kOldestOpset) {
    fail("--opset {} is below {}, the oldest that can be written", asked, kOldestOpset);
  }
  if (!job.target) return asked;
  const int oldest = std::min(job.target->oldest_opset.value_or(0), newest_opset());
  const int allowed =
      std::min(std::max(asked, oldest), job.target->newest_opset.value_or(std::numeric_limits<int>::max()));
  return job.options.opset.value_or(allowed);
}

/// Sets the final opset, and returns the one at which the model is converted.
int settle_opsets(Job& job) {
  const int own = job.editor.opset();
  const int wanted = wanted_opset(job);
  const int needed = needed_opset(job);
  const int working = std::max({own, wanted, needed});
  // Only a Scan needs opset 9 for good. A straight line or a Loop is made at that opset, and can be lowered again.
  const bool goes_back = job.options.opset && job.form != Form::scan && (needed == kScanOpset || job.streams());
  if (wanted < own || goes_back) {
    job.final_opset = wanted;
  } else if (job.target) {
    job.final_opset = std::max(wanted, std::min(working, job.target->newest_opset.value_or(working)));
  } else {
    job.final_opset = working;
  }
  if (job.final_opset > wanted && (!job.target || job.options.opset)) {
    const std::string_view op = needed == kScanOpset ? "Scan" : "DynamicQuantizeLinear";
    job.report.warn(fmt::format("the result has opset {}, the first with {}", needed,
                                job.streams() ? "all that --stream needs" : op));
  }
  return working;
}

void correct_declared_sizes(Job& job) {
  if (job.fixes_sizes()) {
    Scope scope(job.editor);
    fix_declared_sizes(scope, job.dims);
  }
  // ONNX Runtime sizes a Scan's outputs by the declarations, where a native operator looks only at its operands.
  const bool changes =
      any_node(job.editor.graph().node(), [&](const NodeProto& node) { return may_be_rewritten(node, job); });
  // A model that was made dynamic by editing its inputs still declares the old sizes inside.
  if (changes && job.had_free_sizes) {
    if (job.unrolls()) note_plausible_lengths(job);
    if (clear_unconfirmed_sizes(job.editor)) {
      job.report.warn(
          "shapes declared inside the model fix sizes that its inputs leave free; the result leaves them open");
    }
  }
  // It also folds them into the Shape that counts a Loop's steps, where a stale one would go unnoticed.
  if (changes && job.form == Form::loop) clear_unconfirmed_sizes(job.editor);
}

}  // namespace

void prepare(Job& job) {
  const int own = job.editor.opset();
  const int working = settle_opsets(job);
  const bool inlines_all = job.simplifies() || job.final_opset < working;
  job.inlined = inline_functions(job.editor, [&](const NodeProto& node) {
    return inlines_all || may_be_rewritten(node, job) || is_affected_by_raising(node, own, working);
  });
  for (const std::string& name : job.inlined.uncalled) {
    job.report.warn(name, "nothing calls this function, so it is left out");
  }
  raise_opset(job.editor, working);
  correct_declared_sizes(job);
  // Folding would put a frozen length in the place of each Shape that still measures it.
  if (job.simplifies() && !job.streams()) fold_constants(job.editor);
}

}  // namespace scanify
