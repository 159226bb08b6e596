// The passes over the whole model that follow the conversion.

#include "onnx_rewrite/decompositions/decompose.hpp"
#include "onnx_rewrite/passes/opset/lower_opset.hpp"
#include "onnx_rewrite/passes/simplify/simplify.hpp"
#include "onnx_rewrite/passes/undone_moves.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {
namespace {

void decompose_what_is_lacking(Editor& editor, const Destination& destination) {
  if (!destination.plan.has_target && destination.opset == editor.opset()) return;
  const Accepts accepts = std::bind_front(&Destination::accepts, &destination);
  if (decompose(editor, accepts) && destination.plan.has_target && merge_reshapes(editor, accepts)) editor.prune();
}

}  // namespace

bool fit_to_the_runtime(Editor& editor, const Destination& destination, const workarounds::OwnPatterns& own,
                        const workarounds::Changes& changes, bool has_merged_nodes) {
  const Plan& plan = destination.plan;
  const bool may_change_other_nodes = plan.simplifies || destination.opset < editor.opset();
  if (changes.is_new_layer || (has_merged_nodes && may_change_other_nodes)) {
    skip_undone_moves(editor);
    editor.prune();
  }
  if (plan.simplifies) simplify(editor);
  decompose_what_is_lacking(editor, destination);

  const workarounds::Applied applied = workarounds::work_around_faults(editor, plan.runtime, own, changes);
  if (applied.has_changed_the_model) {
    editor.prune();
    decompose_what_is_lacking(editor, destination);
  }
  return applied.has_guards;
}

void lower_to_result_opset(Editor& editor, const Plan& plan, const Opsets& opsets, Warnings& warnings) {
  try {
    lower_opset(editor, opsets.result);
  } catch (const InputError& error) {
    if (opsets.result >= opsets.input && !plan.has_target) {
      // It was raised only for the conversion, and nothing says that the runtime cannot take that.
      warnings.add(
          fmt::format("the result has opset {}, since it cannot be written at {}", editor.opset(), opsets.result));
      return;
    }
    if (opsets.result >= kScanOpset || !has_op(editor.graph().node(), "Scan")) throw;
    fail("{}\n  A Scan needs opset {}; give a later --opset, or use --to unroll.", error.what(), kScanOpset);
  }
}

}  // namespace scanify
