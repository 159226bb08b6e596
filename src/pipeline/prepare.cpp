#include <algorithm>

#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/passes/declarations.hpp"
#include "onnx_rewrite/passes/raise_opset.hpp"
#include "src/import/layer/layer.hpp"
#include "src/import/loop/import_loop.hpp"
#include "src/import/recurrence.hpp"
#include "src/pipeline/job.hpp"

namespace scanify {
namespace {

constexpr int kScanOpset = 9;
constexpr int kInt8Opset = 11;

bool may_be_rewritten(const NodeProto& node, const Job& job) {
  if (is_op(node, "Loop")) return job.options.loops && !job.kept.contains(node);
  const bool is_looked_at = is_layer(node) || (is_op(node, "Scan") && job.may_change_existing_scans());
  return is_looked_at && (!job.kept.contains(node) || job.options.expose_state);
}

/// A layer that nobody reads is only removed, and a Loop that is no Scan stays.
bool will_emit_nodes(const Site& site, const Job& job) {
  if (!is_op(site.node, "Loop")) return job.options.expose_state || site.graph.is_read(site.node);
  NodeFactory discarded(site.graph, "trial");
  NodeFactory also_discarded(site.graph, "trial");
  try {
    return import_loop(site, discarded) || (job.unrolls() && import_counted_loop(site, also_discarded));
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
  int needed = 0;
  const auto opset_for = [&](const NodeProto& node) {
    if (!may_be_rewritten(node, job)) return 0;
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

int target_opset(Job& job) {
  const int own = job.editor.opset();
  const int asked = job.options.opset.value_or(own);
  if (asked < own) fail("--opset {} is below the model's opset {}, and an opset cannot be lowered", asked, own);
  if (asked > std::max(own, newest_opset())) {
    fail("--opset {} is past {}, the newest that is known", asked, newest_opset());
  }
  const int needed = needed_opset(job);
  if (needed > asked) {
    job.report.warn(fmt::format("the result has opset {}, the first with {}", needed,
                                needed == kScanOpset ? "Scan" : "DynamicQuantizeLinear"));
  }
  return std::max(asked, needed);
}

void correct_declared_sizes(Job& job) {
  if (job.fixes_sizes()) {
    Scope scope(job.editor);
    fix_declared_sizes(scope, job.dims);
  }
  // ONNX Runtime sizes a Scan's outputs by the declarations, where a native operator looks only at its operands.
  const bool changes =
      any_node(job.editor.graph().node(), [&](const NodeProto& node) { return may_be_rewritten(node, job); });
  if (changes && clear_stale_sizes(job.editor)) {
    job.report.warn(
        "shapes declared inside the model fix sizes that its inputs leave free; the result leaves them open");
  }
}

}  // namespace

void prepare(Job& job) {
  const int own = job.editor.opset();
  const int target = target_opset(job);
  job.inlined = inline_functions(job.editor, [&](const NodeProto& node) {
    return may_be_rewritten(node, job) || is_affected_by_raising(node, own, target);
  });
  for (const std::string& name : job.inlined.uncalled) {
    job.report.warn(name, "nothing calls this function, so it is left out");
  }
  raise_opset(job.editor, target);
  correct_declared_sizes(job);
}

}  // namespace scanify
