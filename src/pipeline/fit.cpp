// The passes over the whole model that follow the conversion.

#include "onnx_rewrite/decompositions/decompose.hpp"
#include "onnx_rewrite/passes/opset/lower_opset.hpp"
#include "onnx_rewrite/passes/simplify/simplify.hpp"
#include "onnx_rewrite/passes/speedups/speedups.hpp"
#include "onnx_rewrite/passes/undone_moves.hpp"
#include "src/advice/flags.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {
namespace {

void decompose_what_is_lacking(Editor& editor, const Destination& destination, Approximations& approximations) {
  const bool has_target = destination.plan.has_target;
  if (!has_target && destination.opset == editor.opset()) return;
  const Accepts accepts = std::bind_front(&Destination::accepts, &destination);
  // A lower opset alone is no reason to approximate.
  if (!decompose(editor, accepts, has_target ? &approximations : nullptr) || !has_target) return;
  if (merge_reshapes(editor, accepts)) editor.prune();
}

}  // namespace

void simplify_and_fuse(Editor& editor, const std::set<Speedup>& speedups) {
  simplify(editor);
  std::vector<FusionRule> rules;
  if (speedups.contains(Speedup::conv_transpose_as_conv)) rules.push_back(lighten_transposed_convolution);
  if (speedups.contains(Speedup::grouped_layers_as_one)) rules.push_back(join_neighbouring_parts);
  fuse(editor, rules);

  // These two would hide what the others look for.
  rules.clear();
  if (speedups.contains(Speedup::short_conv_as_product)) rules.push_back(short_convolution_as_product);
  if (speedups.contains(Speedup::gather_as_slices)) rules.push_back(gather_of_stretches_as_slices);
  if (!rules.empty()) fuse(editor, rules);
}

bool fit_to_the_runtime(Editor& editor, const Destination& destination, const workarounds::OwnPatterns& own,
                        const workarounds::Changes& changes, Findings& findings) {
  const Plan& plan = destination.plan;
  const bool has_merged_nodes = findings.recurrences.any(&Recurrence::is_merged);
  const bool may_change_other_nodes = plan.simplifies || destination.opset < editor.opset();
  if (changes.is_new_layer || (has_merged_nodes && may_change_other_nodes)) {
    skip_undone_moves(editor);
    editor.prune();
  }
  if (plan.simplifies) simplify_and_fuse(editor, plan.runtime.speedups);
  decompose_what_is_lacking(editor, destination, findings.approximations);

  const workarounds::Applied applied = workarounds::work_around_faults(editor, plan.runtime, own, changes);
  if (applied.has_changed_the_model) {
    editor.prune();
    decompose_what_is_lacking(editor, destination, findings.approximations);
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
    const bool needs_a_scan = opsets.result < kScanOpset && has_op(editor.graph().node(), "Scan");
    if (plan.runtime.newest_opset <= opsets.result && plan.runtime.newest_opset) {
      const std::string flags = flags_to_fix_all(editor);
      fail("{}\n  {} reads no later opset.{}{} --outputs leaves out the nodes that only some outputs need.",
           error.what(), quote(plan.runtime.name), needs_a_scan ? " --to unroll needs no Scan." : "",
           flags.empty() ? "" : fmt::format(" Fixed sizes may help: {}.", flags));
    }
    if (!needs_a_scan) throw;
    fail("{}\n  A Scan needs opset {}; give --opset {}, or --to unroll.", error.what(), kScanOpset, kScanOpset);
  }
}

}  // namespace scanify
