#include "src/pipeline/pipeline.hpp"

#include <algorithm>
#include <set>

#include "onnx_rewrite/analysis/check.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/passes/declarations.hpp"
#include "onnx_rewrite/passes/known_values.hpp"
#include "onnx_rewrite/passes/signature.hpp"
#include "src/pipeline/marks.hpp"
#include "src/pipeline/steps.hpp"
#include "src/target/onnxruntime/dequantize.hpp"

namespace scanify {
namespace {

constexpr int kOldestOpset = 7;

/// Returns the sizes that were fixed, by name.
Dims settle_signature(Model& model, const Options& options) {
  if (const int opset = opset_of(model.proto);
      (0 < opset && opset < kOldestOpset) || model.proto.opset_import().empty()) {
    fail(
        "the model has opset {}, from before the recurrent operators took their present form; export it at opset {} or "
        "later",
        std::max(opset, 1), kOldestOpset);
  }
  raise_to_ir_4(model.proto);
  if (options.freeze_initializers) freeze_initializers(model.proto);
  return fix_inputs(*model.proto.mutable_graph(), options.dims, options.shapes);
}

/// ONNX's checker goes by the import of "", and ONNX Runtime by the last of "" and "ai.onnx".
void settle_imports(Model& model, Ledger& ledger) {
  std::set<int64_t> versions;
  for (const auto& import : model.proto.opset_import()) {
    if (is_standard_domain(import.domain())) versions.insert(import.version());
  }
  if (versions.size() < 2) return;
  const int last = opset_of(model.proto);
  const std::string conflict =
      fmt::format("the model imports the standard operators at opsets {}", fmt::join(versions, " and "));
  const bool was_valid = !checker_fault(model);
  set_opset(*model.proto.mutable_opset_import(), last);
  if (const std::optional<std::string> fault = was_valid ? checker_fault(model) : std::nullopt) {
    fail("{}, and is not valid at the last of them, which ONNX Runtime takes; remove the wrong import: {}", conflict,
         *fault);
  }
  ledger.warn(fmt::format("{}; it was read as opset {}, as ONNX Runtime reads it", conflict, last));
}

/// Whether ONNX Runtime's optimizer will see something else than it saw in the original.
bool has_changed(Job& job) {
  const auto is_converted = [](const NodeReport& node) { return node.outcome == Outcome::scan; };
  const Report& report = job.ledger.draft();
  return job.fixes_sizes() || job.options.freeze_initializers || !report.states.empty() ||
         std::ranges::any_of(report.nodes, is_converted);
}

/// ONNX Runtime loses the constants of an If that it folds, and fails to fuse Reshapes whose shapes it has only partly
/// folded. Whether a model meets either depends on what it can infer in which round, and a conversion changes that.
void fold_before_the_runtime(Job& job) {
  if (!has_changed(job)) return;
  inline_known_branches(job.editor);
  fold_reshape_shapes(job.editor);
}

void rewrite(Model& model, const Options& options, Ledger& ledger) {
  Job job(model, settle_signature(model, options), options, ledger);
  prepare(job);
  DequantizeGuard guard(job.editor);
  expose_states(job);
  make_scans(job);
  job.kept.require_all_found();
  ledger.require_none_refused();
  if (job.fixes_sizes()) fix_declared_sizes(job.editor, job.dims);  // More follows through a Scan than through a Loop.
  fold_before_the_runtime(job);
  guard.shield_new_readers();
  job.editor.prune();
  report_removed(job);
  unroll_scans(job);
  clear_marks(job.editor.graph());
  job.editor.constants().place(model);
}

/// The checker does not hold a function's body against its calls, so some faults show only once it is inlined.
bool fails_checker(Model input) {
  if (checker_fault(input)) return true;
  Editor editor(input);
  inline_functions(editor, [](const NodeProto& /*node*/) { return true; });
  editor.finish();
  return checker_fault(input).has_value();
}

void check(Model& result, const Model& original, Ledger& ledger) {
  if (const std::optional<std::string> novelty = too_new(result.proto)) {
    ledger.warn(
        fmt::format("the result could not be checked, because {} is newer than this program's ONNX library", *novelty));
  } else if (const std::optional<std::string> fault = checker_fault(result)) {
    if (!fails_checker(original)) {
      throw InternalError("the result fails ONNX's checker: " + *fault);
    }
    ledger.warn("the result fails ONNX's checker, as the input did: " + *fault);
  }
}

}  // namespace

Model converted(const Model& original, const Options& options, Ledger& ledger) {
  Model model = original;
  settle_imports(model, ledger);
  rewrite(model, options, ledger);
  check(model, original, ledger);
  return model;
}

void inspect_nodes(Model model, Ledger& ledger) {
  const Options options{.loops = true};
  settle_imports(model, ledger);
  Job job(model, settle_signature(model, options), options, ledger);
  prepare(job);
  make_scans(job);
  fold_before_the_runtime(job);
  job.editor.prune();
  report_removed(job);
}

}  // namespace scanify
