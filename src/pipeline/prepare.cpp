#include <algorithm>

#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/transform/declarations.hpp"
#include "onnx_rewrite/transform/raise_opset.hpp"
#include "src/pipeline/steps.hpp"
#include "src/recurrent/layer.hpp"

namespace scanify {
namespace {

constexpr int kScanOpset = 9;
constexpr int kInt8Opset = 11;

int needed_opset(Job& job) {
  // A model of other domains alone gains no import that it has no use for.
  int needed = job.editor.opset() == 0 ? 0 : kScanOpset;
  const auto consider = [&](const NodeProto& node) {
    if (!is_recurrent(node) || job.kept.contains(node)) return;
    needed = std::max(needed, job.options.quantize == Quantize::int8 || is_8_bit_lstm(node) ? kInt8Opset : kScanOpset);
  };
  for_each_node(job.editor.graph().node(), consider);
  for (const FunctionProto& function : job.editor.model().proto.functions()) for_each_node(function.node(), consider);
  return needed;
}

int target_opset(Job& job) {
  const int own = job.editor.opset();
  const int asked = job.options.opset.value_or(own);
  if (asked < own) fail("--opset ", asked, " is below the model's opset ", own, ", and an opset cannot be lowered");
  if (asked > std::max(own, newest_opset())) {
    fail("--opset ", asked, " is past ", newest_opset(), ", the newest that is known");
  }
  const int needed = needed_opset(job);
  if (needed > asked) {
    job.ledger.warn(cat("the result has opset ", needed, ", the first with ",
                        needed == kScanOpset ? "Scan" : "DynamicQuantizeLinear"));
  }
  return std::max(asked, needed);
}

bool is_rewritten(const NodeProto& node, Job& job) {
  if (is_recurrent(node)) return !job.kept.contains(node) || job.options.expose_state;
  const bool is_asked_for =
      (is_op(node, "Loop") && job.options.loops) || (is_op(node, "Scan") && job.options.to == Form::unroll);
  return is_asked_for && !job.kept.contains(node);
}

void mend_declarations(Job& job) {
  if (job.fixes_sizes()) fix_declared_sizes(job.editor, job.dims);
  // ONNX Runtime sizes a Scan's outputs by the declarations, where a native operator looks only at its operands.
  bool changes = false;
  for_each_node(job.editor.graph().node(),
                [&](const NodeProto& node) { changes = changes || is_rewritten(node, job); });
  if (changes && open_stale_sizes(job.editor)) {
    job.ledger.warn(
        "shapes declared inside the model fix sizes that its inputs leave free; the result leaves them open");
  }
}

}  // namespace

void prepare(Job& job) {
  const int own = job.editor.opset();
  const int target = target_opset(job);
  job.inlined = inline_functions(
      job.editor, [&](const NodeProto& node) { return is_rewritten(node, job) || changes_form(node, own, target); });
  for (const std::string& name : job.inlined.uncalled) {
    job.ledger.warn(name, "nothing calls this function, so it is left out");
  }
  raise_opset(job.editor, target);
  mend_declarations(job);
}

}  // namespace scanify
