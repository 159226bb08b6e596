#include "src/pipeline/pipeline.hpp"

#include <algorithm>
#include <set>

#include "onnx_rewrite/analysis/check.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/order.hpp"
#include "onnx_rewrite/passes/known_branches.hpp"
#include "onnx_rewrite/passes/opset/lower_opset.hpp"
#include "onnx_rewrite/passes/settings.hpp"
#include "onnx_rewrite/passes/signature.hpp"
#include "src/flags.hpp"
#include "src/import/layer/layer.hpp"
#include "src/pipeline/job.hpp"
#include "src/report/json.hpp"
#include "src/target/onnxruntime/dequantize.hpp"
#include "src/target/onnxruntime/inferred_sizes.hpp"
#include "src/target/onnxruntime/padded_pools.hpp"
#include "src/target/onnxruntime/reshapes.hpp"
#include "src/target/onnxruntime/top_k.hpp"

namespace scanify {
namespace {

/// Returns the sizes that were fixed, by name.
Dims apply_input_options(Model& model, const Options& options) {
  if (const int opset = opset_of(model.proto);
      (0 < opset && opset < kOldestOpset) || model.proto.opset_import().empty()) {
    fail(
        "the model has opset {}, from before the recurrent operators took their present form; export it at opset {} or "
        "later",
        std::max(opset, 1), kOldestOpset);
  }
  require_no_read_into_a_subgraph(model.proto.graph());
  raise_to_ir_4(model.proto);
  if (options.freeze_initializers) freeze_initializers(model.proto);
  GraphProto& graph = *model.proto.mutable_graph();
  const FixedInputs fixed = fix_inputs(graph, options.dims, options.shapes, options.set);
  for (const auto& [name, value] : fixed.values) set_default(model, name, value);
  remove_where(*graph.mutable_input(),
               [&](const ValueInfoProto& input) { return fixed.values.contains(input.name()); });
  return fixed.dims;
}

NameSet names_of_inputs(const Model& model) {
  NameSet names;
  for (const ValueInfoProto& input : model.proto.graph().input()) names.insert(input.name());
  return names;
}

/// ONNX's checker goes by the import of "", and ONNX Runtime by the last of "" and "ai.onnx".
void resolve_conflicting_imports(Model& model, ReportBuilder& report) {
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
  report.warn(fmt::format("{}; it was read as opset {}, as ONNX Runtime reads it", conflict, last));
}

/// ONNX Runtime loses the constants of an If that it folds, and fails to fuse Reshapes whose shapes it has only partly
/// folded. Whether a model meets either depends on what it can infer in which round, so any change may expose them.
void fold_before_the_runtime(Job& job) {
  if (!job.has_replaced_nodes && !job.fixes_sizes() && !job.options.freeze_initializers) return;
  inline_known_branches(job.editor);
  for_onnxruntime::fold_reshape_shapes(job.editor);
  for_onnxruntime::fold_top_k_counts(job.editor);
}

/// A size that was free, or that came out of a Loop, kept the optimizer from going by ONNX's inference.
void guard_sizes_that_became_known(Job& job) {
  const auto was_a_loop = [](const NodeReport& entry) { return entry.op == "Loop" && entry.outcome != Outcome::kept; };
  const bool has_new_constants = !job.options.set.empty() || job.options.freeze_initializers;
  if ((job.had_free_sizes && job.fixes_sizes()) || has_new_constants ||
      std::ranges::any_of(job.report.draft().nodes, was_a_loop)) {
    job.has_guards |=
        for_onnxruntime::keep_wrong_sizes_from_inference(job.editor, job.guards_against(Fault::trusts_inferred_sizes));
  }
}

/// A Loop's shapes may follow only once the Loop before it is a Scan, so this converts a copy of the model.
std::map<NodeAddress, NodeReport> entries_with_loops(Model model, const Options& given) {
  Options options{.keep = {kLayerOperators.begin(), kLayerOperators.end()}, .loops = true};
  options.freeze_initializers = given.freeze_initializers;
  options.dims = given.dims;
  options.shapes = given.shapes;
  options.set = given.set;
  ReportBuilder report;
  try {
    Job job(model, apply_input_options(model, options), options, report);
    prepare(job);
    convert_recurrences(job);
  } catch (const InputError&) {
    return {};  // Only a run with --loops needs to fail on it.
  }
  std::map<NodeAddress, NodeReport> entries;
  for (const NodeReport& entry : report.draft().nodes) entries.emplace(NodeAddress(entry.location, entry.name), entry);
  return entries;
}

/// Nothing unless the model is to be streamed. The axes become free, so that --dim and --shape can fix a piece.
std::optional<stream::TimeAxes> time_axes_of(Model& model, const Options& options) {
  if (options.stream.empty()) return std::nullopt;
  if (options.expose_state) fail("--stream carries all states, so leave out --expose-state");
  const auto is_description = [](const auto& entry) { return entry.key() == kStreamKey; };
  if (std::ranges::any_of(model.proto.metadata_props(), is_description)) {
    fail("the model is streamed already; leave out --stream, or give the original");
  }
  stream::TimeAxes time = stream::free_time_axes(*model.proto.mutable_graph(), options.stream);
  for (const std::string& name : options.stream) {
    if (name != time.dim_name && options.dims.contains(name)) {
      fail("--stream calls all its axes {}, so give --dim that name, and not {}", quote(time.dim_name), quote(name));
    }
  }
  for (const auto& [name, value] : options.set) {
    if (time.by_input.contains(name)) fail("--set makes {} a constant, so --stream cannot cut it", quote(name));
  }
  return time;
}

void rewrite_model(ConvertedModel& result, const Model& original, const Options& options,
                   const SeenRowsByMatrix* seen_rows, ReportBuilder& report) {
  Model& model = result.model;
  const bool leaves_loops = !converts_loops(options) && has_op(model.proto.graph().node(), "Loop");
  auto loop_entries = leaves_loops ? entries_with_loops(model, options) : std::map<NodeAddress, NodeReport>();
  if (options.freeze_initializers && !has_overridable_initializer(model.proto)) {
    report.warn("--freeze-initializers found no initializer that is also an input");
  }
  const std::optional<stream::TimeAxes> time = time_axes_of(model, options);
  raise_to_ir_4(model.proto);  // Before that version, an initializer is a constant although it is listed as an input.
  NameSet former_inputs = names_of_inputs(model);
  const bool had_free_sizes = has_free_sizes(model.proto.graph());
  Job job(model, apply_input_options(model, options), options, report);
  job.had_free_sizes = had_free_sizes;
  for (const std::string& name : names_of_inputs(model)) former_inputs.erase(name);
  job.entries_with_loops = std::move(loop_entries);
  job.seen_rows = seen_rows;
  for_onnxruntime::PaddedPools padded_pools(job.editor);

  if (time) {
    result.reach = prepare_and_stream(job, {*time}).reach;
  } else {
    prepare(job);
  }
  if (job.unrolls()) plan_unrolling(job);
  for_onnxruntime::DequantizeReaders dequantize_readers(job.editor, job.dequantized_weights, std::move(former_inputs));
  convert_recurrences(job);
  if (job.has_invalid_node) report.require_none_refused();
  if (options.expose_state && options.expose_state->empty()) require_exposed_states_to_suffice(original, job);
  guard_sizes_that_became_known(job);
  fold_before_the_runtime(job);
  job.editor.prune();
  report_removed(job);
  report.require_none_refused();
  merge_side_by_side(job);
  if (dequantize_readers.keep_new_ones_exact() || job.has_merged_nodes) job.editor.prune();
  require_valid_branches(job);
  report_idle_flags(job);
  report_on_scans(job);
  job.editor.constants().place(model);

  const bool may_lose_layers = job.simplifies() || job.lowers_opset() || !job.new_layers.empty();
  if (may_lose_layers && verifies(options) && !job.streams()) result.with_layers = model;
  const bool has_old_reader = job.lowers_opset() || job.target;
  fit_to_the_runtime(job, padded_pools);
  update_descriptions(job, original);
  shorten_new_names(job, original);
  make_node_names_unique(job.editor.graph(), job.editor.names());
  if (has_old_reader) match_ir_version(model.proto);
  report_operators(job);
}

/// The checker does not compare a function's body with its calls, so some faults show only once it is inlined.
bool fails_checker(Model input) {
  if (checker_fault(input)) return true;
  Editor editor(input);
  inline_functions(editor, [](const NodeProto& /*node*/) { return true; });
  editor.finish();
  return checker_fault(input).has_value();
}

void check(Model& result, const Model& original, ReportBuilder& report) {
  if (const std::optional<std::string> newer_part = too_new(result.proto)) {
    report.warn(fmt::format("the result could not be checked, because {} is newer than this program's ONNX library",
                            *newer_part));
  } else if (const std::optional<std::string> fault = checker_fault(result)) {
    if (!fails_checker(original)) {
      if (opset_of(result.proto) != opset_of(original.proto)) {
        fail("the model cannot move from opset {} to {}; keep its opset, or export it at that one: {}",
             opset_of(original.proto), opset_of(result.proto), *fault);
      }
      throw InternalError("the result fails ONNX's checker: " + *fault);
    }
    report.warn("the result fails ONNX's checker, as the input did: " + *fault);
  }
}

}  // namespace

ConvertedModel converted(const Model& original, const Options& options, ReportBuilder& report,
                         const SeenRowsByMatrix* seen_rows) {
  ConvertedModel result{original};
  resolve_conflicting_imports(result.model, report);
  rewrite_model(result, original, options, seen_rows, report);
  check(result.model, original, report);
  return result;
}

stream::Streamed try_streaming(Model model, const Options& options) {
  ReportBuilder unused;
  const stream::TimeAxes time = time_axes_of(model, options).value_or(stream::TimeAxes());
  Job job(model, apply_input_options(model, options), options, unused);
  // --expose-state leaves a frozen length as it is, and with it whatever follows from it.
  return prepare_and_stream(job, {.time = time, .keeps_factors = true});
}

void inspect_nodes(Model model, ReportBuilder& report) {
  const Options options{.loops = true};
  resolve_conflicting_imports(model, report);
  Job job(model, apply_input_options(model, options), options, report);
  prepare(job);
  convert_recurrences(job);
  fold_before_the_runtime(job);
  job.editor.prune();
  report_removed(job);
}

}  // namespace scanify
