#include "src/pipeline/pipeline.hpp"

#include "onnx_rewrite/analysis/check.hpp"
#include "onnx_rewrite/transform/declarations.hpp"
#include "onnx_rewrite/transform/signature.hpp"
#include "src/pipeline/steps.hpp"

namespace scanify {
namespace {

constexpr int kOldestOpset = 7;

/// Returns the sizes that were fixed, by name.
Dims settle_signature(Model& model, const Options& options) {
  if (const int opset = opset_of(model.proto);
      (0 < opset && opset < kOldestOpset) || model.proto.opset_import().empty()) {
    fail("the model has opset ", std::max(opset, 1),
         ", from before the recurrent operators took their present form; export it at opset ", kOldestOpset,
         " or later");
  }
  raise_to_ir_4(model.proto);
  if (options.freeze_initializers) freeze_initializers(model.proto);
  return fix_inputs(*model.proto.mutable_graph(), options.dims, options.shapes);
}

void rewrite(Model& model, const Options& options, Ledger& ledger) {
  Job job(model, settle_signature(model, options), options, ledger);
  prepare(job);
  expose_states(job);
  make_scans(job);
  job.kept.require_all_found();
  ledger.require_none_refused();
  if (job.fixes_sizes()) fix_declared_sizes(job.editor, job.dims);  // More follows through a Scan than through a Loop.
  unroll_scans(job);
  ledger.require_none_refused();
  job.editor.finish();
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
        cat("the result could not be checked, because ", *novelty, " is newer than this program's ONNX library"));
  } else if (const std::optional<std::string> fault = checker_fault(result)) {
    if (!fails_checker(original)) {
      fail("the result fails ONNX's checker, which is a fault in onnx-scanify; please report it: ", *fault);
    }
    ledger.warn("the result fails ONNX's checker, as the input did: " + *fault);
  }
}

}  // namespace

Model converted(const Model& original, const Options& options, Ledger& ledger) {
  Model model = original;
  rewrite(model, options, ledger);
  check(model, original, ledger);
  return model;
}

void survey(Model model, Ledger& ledger) {
  const Options options{.loops = true};
  Job job(model, settle_signature(model, options), options, ledger);
  prepare(job);
  make_scans(job);
}

}  // namespace scanify
