#include "src/pipeline/pipeline.hpp"

#include "onnx_rewrite/analysis/check.hpp"
#include "onnx_rewrite/file/save.hpp"
#include "onnx_rewrite/graph/tags.hpp"
#include "onnx_rewrite/passes/idle_ceil_mode.hpp"
#include "onnx_rewrite/passes/known_branches.hpp"
#include "onnx_rewrite/passes/opset/lower_opset.hpp"
#include "onnx_rewrite/passes/signature.hpp"
#include "onnx_rewrite/passes/simplify/simplify.hpp"
#include "src/advice/flags.hpp"
#include "src/calibrate/record_rows.hpp"
#include "src/import/steps/roll.hpp"
#include "src/pipeline/fixed_integers.hpp"
#include "src/pipeline/stages.hpp"
#include "src/progress.hpp"
#include "src/report/json.hpp"
#include "src/state/likely_pairs.hpp"
#include "src/state/pairs.hpp"

namespace scanify {
namespace {

/// How the result is called, if that differs from the original.
struct Calls {
  std::vector<CarriedState> states;
  std::optional<Chunking> stream;
  StreamReport with_layers;  // `stream::Streamed` says what this is.
  std::optional<ChunkAnalysis> exposure;
};

void warn_of_idle_choices(const Model& original, const Plan& plan, Warnings& warnings) {
  if (plan.inputs.freezes_initializers && !has_overridable_initializer(original.proto)) {
    warnings.add("--freeze-initializers found no initializer that is also an input");
  }
  if (const std::vector<std::string>& unknown = plan.runtime.unknown_operators; !unknown.empty()) {
    warnings.add(
        fmt::format("{} lists what is no operator of ONNX: {}", quote(plan.runtime.name), quote_some(unknown)));
  }
}

/// A caller who feeds such a state back would count it twice.
void warn_of_unnamed_states(Editor& editor, const stream::Streamed& streamed, Warnings& warnings) {
  NameSet no_states{streamed.report.present.value_or("")};
  for (const auto& [input, axis] : streamed.report.inputs) no_states.insert(input);
  for (const auto& [output, axis] : streamed.report.outputs) no_states.insert(axis ? output : "");
  for (const CarriedState& state : streamed.states) no_states.insert({state.input.name(), state.output.name()});
  const std::string offer = flags_for_states(likely_state_pairs(editor, no_states));
  if (offer.empty()) return;
  warnings.add(
      "the model may have states of its own. The result carries its own copy of all that it needs, so give "
      "those inputs the same value in every call; to feed them back instead, name them: " +
      offer);
}

void require_pairs_or_offer_others(const StatePairs& pairs, Editor& editor) {
  if (pairs.empty()) return;
  try {
    require_fitting_pairs(pairs, editor);
  } catch (const InputError& error) {
    const std::string offer = flags_for_states(likely_state_pairs(editor));
    fail("{}{}", error.what(), offer.empty() ? "" : "\n  The likely pairs are " + offer);
  }
}

Calls stream_in_chunks(Editor& editor, const Plan& plan, const ModelInputs& inputs, RecurrenceTable& table,
                       Warnings& warnings) {
  // Calibration for int8 knows a layer by its weights, and a ring pays only in ONNX Runtime on a processor.
  const Target& runtime = plan.runtime;
  const stream::Means means{.may_widen_layers = !plan.uses_int8(),
                            .may_use_rings = runtime.has(Target::kEveryOperator) && runtime.fallback.empty() &&
                                             plan.states.empty() && !plan.fixed_integers};
  const stream::Streamed streamed =
      stream_along_time(editor, inputs, means, plan.states, dynamic::Checks::for_a_stream, table, warnings);
  if (plan.states.empty()) warn_of_unnamed_states(editor, streamed, warnings);
  table.list(editor, plan.converts_scans, plan.kept);  // A recurrence behind padding now runs on that padding too.
  const std::vector<CarriedState> states = with_own_states(streamed.states, plan.states, editor.model());
  auto& entry = *editor.model().proto.add_metadata_props();
  entry.set_key(std::string(kStreamKey));
  entry.set_value(stream_description(streamed.report, describe_states(states)));
  return {states, Chunking{streamed.report, streamed.reach}, streamed.with_layers};
}

Calls expose_states(Editor& editor, const EarlierModels& earlier, const Plan& plan, RecurrenceTable& table,
                    Warnings& warnings) {
  const std::vector<std::string> names = plan.exposed.value_or(std::vector<std::string>());
  if (plan.converts_loops) loops_to_scans(editor, table);
  const Exposure exposure = expose_recurrent_states(editor, names, table, warnings);
  ChunkAnalysis analysis;
  if (names.empty() || plan.verifies) {
    analysis = earlier.prepared ? analyze_chunks(*earlier.prepared, {}, exposure)
                                : analyze_chunks(earlier.original, plan.inputs, exposure);
  }
  if (names.empty() && !analysis.refusal.empty()) {
    fail(
        "--expose-state carries only recurrent state, and chunks would not give what the whole gives: {}\n  To get "
        "those states all the same, name their nodes, as in --expose-state={}",
        analysis.refusal, for_a_shell(exposure.states[0].owner));
  }
  return {.states = exposure.states, .exposure = analysis};
}

/// Gives the model the inputs and outputs that the result will have.
Calls carry_state(Editor& editor, const EarlierModels& earlier, const Plan& plan, const ModelInputs& inputs,
                  RecurrenceTable& table, Warnings& warnings) {
  Calls calls;
  if (plan.streams()) calls = stream_in_chunks(editor, plan, inputs, table, warnings);
  if (plan.exposed) calls = expose_states(editor, earlier, plan, table, warnings);
  std::unordered_map<std::string, NameSet> by_owner;
  for (const CarriedState& state : calls.states) by_owner[state.owner].insert(state.name);
  for (Recurrence& row : table.rows) {
    if (row.location.empty()) row.carried_states = by_owner[row.label];
  }
  return calls;
}

ConversionDetails details_of(const Editor& editor, const Plan& plan, const Calls& calls, const Findings& findings) {
  ConversionDetails details{.states = plan.feeds_states_back ? findings.states : describe_states(calls.states),
                            .are_states_exposed = calls.exposure.has_value(),
                            .chunking = calls.stream,
                            .min_snr_db = plan.min_snr_db,
                            .feeds_states_back = plan.feeds_states_back,
                            .present = plan.present,
                            .has_fixed_integers = plan.fixed_integers.has_value(),
                            .runs_as_written = plan.fixed_integers.has_value(),
                            .is_dequantized = findings.is_dequantized,
                            .does_many_calls = plan.calls.has_value()};
  if (plan.calls) details.flags_to_fix_a_call = flags_to_fix_all(editor.first_inputs());
  if (plan.fixed_integers) return details;  // All its nodes add noise, so its layers are not compared on their own.
  for (const Recurrence& row : findings.recurrences.rows) {
    const bool is_converted =
        row.outcome == Outcome::scan || row.outcome == Outcome::unrolled || row.outcome == Outcome::loop;
    if (is_converted || !row.native_op.empty()) details.converted_layers.insert(row.label);
    if (row.is_quantized) details.quantized_layers.insert(row.label);
  }
  return details;
}

/// `whole` is the prepared model, which takes whole sequences. `called` has the inputs of the result, which the samples
/// may be for.
SeenRowsByMatrix calibrate(Model whole, const Model& called, const EarlierModels& earlier, const Plan& plan,
                           const ConversionDetails& details, RecurrenceTable& table, Warnings& warnings) {
  if (plan.simplifies) {
    Editor editor(whole);
    fold_constants(editor);
    inline_known_branches(editor);  // The other branch may not fit the given sizes.
    editor.finish();
  }
  const ProbedModel probed = with_probes(std::move(whole), [&](const NodeProto& node) {
    const Recurrence* row = table.find(node);
    return row != nullptr && !row->is_kept && (plan.converts_loops || row->op_type != "Loop");
  });
  if (probed.rows.empty()) return {};
  const std::unique_ptr<ModelPair> pair = pair_to_calibrate_with(called, earlier, plan, details);
  const RecordedRows recorded = record_rows(probed, {pair->feeder, nullptr, pair->fed_back, plan.comparison.progress});
  for (const std::string& warning : recorded.warnings) warnings.add(warning);
  show_progress(plan.comparison.progress, "rounding the weights");
  return recorded.rows;
}

/// Says what the conversion has done that a runtime's optimizer may trip over.
workarounds::Changes changes_made(const Plan& plan, const ModelInputs& inputs, const Opsets& opsets,
                                  RecurrenceTable& table) {
  const auto was_a_loop = [](const Recurrence& row) { return row.op_type == "Loop" && row.is_rewritten; };
  workarounds::Changes changes{
      .has_new_nodes_or_constants = table.any(&Recurrence::is_rewritten) || plan.streams() || plan.calls ||
                                    plan.exposed || plan.inputs.fixes_sizes() || plan.inputs.makes_constants(),
      .has_newly_known_sizes = (inputs.had_dynamic_dims && plan.inputs.fixes_sizes()) ||
                               plan.inputs.makes_constants() || plan.calls || table.any(was_a_loop),
      .moves_to_opset_10 = opsets.result == 10 && opsets.input != 10,
      .has_hoisted_layers = plan.calls || table.any(&Recurrence::is_hoisted)};
  for (const Recurrence& row : table.rows) {
    changes.dequantized_weights.insert(row.dequantized_weights.begin(), row.dequantized_weights.end());
  }
  if (table.any(&Recurrence::has_new_layers)) {
    changes.is_new_layer = std::bind_front(&RecurrenceTable::is_new_layer, &table);
  }
  return changes;
}

/// Takes out what the conversion has left unread, and the recurrences that go with it.
void clean_up(Editor& editor, const workarounds::Changes& changes, Findings& findings) {
  if (changes.has_newly_known_sizes) remove_idle_ceil_mode(editor);
  // ONNX Runtime would do this as it loads the model, and lose the constants of the branch.
  if (changes.has_new_nodes_or_constants) inline_known_branches(editor);
  editor.prune();
  findings.recurrences.mark_removed(editor.graph().node(), findings.warnings);
}

/// Makes a plain ONNX model of it again.
void finish(Editor& editor, const Plan& plan, RecurrenceTable& table) {
  for_each_node(editor.graph().node(), [&](const NodeProto& node) {
    if (!is_op(node, "Scan") || find_attribute(node, "scan_input_directions") == nullptr) return;
    for (Recurrence* row : table.owners(node)) row->has_direction_attributes = true;
  });
  for (NodeProto& node : *editor.graph().mutable_node()) remove_tags(node);
  editor.constants().place(editor.model());
  make_node_names_unique(editor.graph(), editor.names());
  if (plan.runtime.needs_named_dims) name_dynamic_dims(editor.graph());
  if (plan.runtime.needs_single_file && !keep_data_inside(editor.model())) {
    fail("{} reads no external data, and the result passes the 2 GiB of one file", quote(plan.runtime.name));
  }
}

/// The checker does not compare a function's body with its calls, so some faults show only once it is inlined.
bool fails_checker(Model input) {
  Editor editor(input);
  if (checker_fault(editor)) return true;
  inline_functions(editor, [](const NodeProto& /*node*/) { return true; });
  editor.finish();
  return checker_fault(editor).has_value();
}

void check(Editor& editor, const Model& original, Warnings& warnings) {
  if (const std::optional<std::string> newer_part = too_new(editor.model().proto)) {
    warnings.add(fmt::format("the result could not be checked, because {} is newer than this program's ONNX library",
                             *newer_part));
    return;
  }
  const std::optional<std::string> fault = checker_fault(editor);
  if (!fault) return;
  if (fails_checker(original)) {
    warnings.add("the result fails ONNX's checker, as the input did: " + *fault);
    return;
  }
  if (editor.opset() == opset_of(original.proto)) throw InternalError("the result fails ONNX's checker: " + *fault);
  fail("the model cannot move from opset {} to {}; keep its opset, or export it at that one: {}",
       opset_of(original.proto), editor.opset(), *fault);
}

std::optional<Model> snapshot_if(bool is_needed, const Editor& editor) {
  return is_needed ? std::optional(editor.snapshot()) : std::nullopt;
}

/// The original has neither the Scans that rolling makes nor the sizes that are freed, so a copy must stand in for it.
std::optional<Model> copy_of_prepared(const Editor& editor, const Plan& plan, const RecurrenceTable& table) {
  const bool exposes_steps = plan.exposed && table.any(&Recurrence::is_a_run_of_steps);
  const bool runs_with_freed_sizes = !plan.freed.empty() && (plan.exposed || plan.verifies || plan.calibrates);
  std::optional<Model> copy = snapshot_if(exposes_steps || runs_with_freed_sizes, editor);
  if (!copy) return copy;
  for (NodeProto& node : *copy->proto.mutable_graph()->mutable_node()) remove_tags(node);
  return copy;
}

}  // namespace

Model convert_model(const Model& given, const Plan& plan, Findings& findings, SavedSamples* samples) {
  RecurrenceTable& table = findings.recurrences;
  Warnings& warnings = findings.warnings;

  // Prepare.
  const std::optional<Model> widened = with_types_for_the_target(given, plan.runtime, findings);
  const Model& original = widened ? *widened : given;
  Model model = original;
  require_readable(model, warnings);
  warn_of_idle_choices(original, plan, warnings);
  ModelInputs inputs = fix_model_inputs(model, plan.inputs, plan.stream_axes);
  Editor editor(model);
  const Opsets opsets = prepare(editor, plan, inputs, findings);
  const Destination destination{plan, opsets.result};
  const workarounds::OwnPatterns own_patterns = workarounds::find_own_patterns(editor, inputs.former_inputs);
  if (!plan.converts_loops) advise_on_loops(editor, table);
  findings.needs_roll_flag = plan.rolling == Rolling::never && table.rows.empty() && steps::has_runs(editor);

  // Free the traced sizes.
  const FreedSizes freed = free_traced_sizes(editor, plan, inputs, table, warnings);
  findings.freed = freed.reports;
  EarlierModels earlier{original, copy_of_prepared(editor, plan, table), freed.batch};
  fix_freed_sizes(editor, plan, inputs);
  require_pairs_or_offer_others(plan.states, editor);
  if (plan.calls) findings.sequence = do_many_calls_in_one(editor, plan, *plan.calls, table, warnings);
  std::optional<Model> whole = snapshot_if(plan.calibrates, editor);

  // Carry state between calls.
  const Calls calls = carry_state(editor, earlier, plan, inputs, table, warnings);
  findings.states = describe_states(plan.streams() ? calls.states : with_own_states(calls.states, plan.states, model));
  if (calls.stream) findings.stream = calls.stream->axes;
  earlier.in_floats = snapshot_if(plan.calibrates || (plan.uses_int8() && plan.exposed && plan.verifies), editor);

  // Import, transform and emit the recurrences.
  if (plan.form == Form::unroll) check_unrolled_size(editor, plan, inputs.dims_of_a_call(), table);
  const SeenRowsByMatrix seen_rows = whole && earlier.in_floats
                                         ? calibrate(*std::move(whole), *earlier.in_floats, earlier, plan,
                                                     details_of(editor, plan, calls, findings), table, warnings)
                                         : SeenRowsByMatrix();
  convert_recurrences(editor, destination, inputs.dims_of_a_call(), plan.calibrates ? &seen_rows : nullptr, table,
                      warnings);
  const workarounds::Changes changes = changes_made(plan, inputs, opsets, table);
  clean_up(editor, changes, findings);
  require_none_refused(editor, plan, table);
  merge_side_by_side(editor, destination, table);
  if (plan.inputs.fixes_sizes()) require_valid_branches(editor, original);

  // Fit it to the runtime. That may remove the layers' own outputs, which --verify compares.
  const bool lowers_opset = opsets.result < opsets.working;
  const bool may_lose_layers = !plan.fixed_integers && (plan.simplifies || lowers_opset || changes.is_new_layer);
  ConversionDetails details = details_of(editor, plan, calls, findings);
  details.with_layers = snapshot_if(plan.verifies && (plan.streams() ? !seen_rows.empty() : may_lose_layers), editor);
  details.samples = samples;
  const Renames copies = plan.fixed_integers ? prepare_for_fixed_integers(editor, destination, findings) : Renames();
  const bool has_guards = fit_to_the_runtime(editor, destination, own_patterns, changes, findings);
  std::optional<FixedIntegers> fixed_integers;
  if (plan.fixed_integers) {
    lower_to_result_opset(editor, plan, opsets, warnings);  // That may add nodes, which need their pairs too.
    fixed_integers = write_in_fixed_integers(editor, *plan.fixed_integers,
                                             {plan, earlier, details, copies, inputs.chunk_length}, findings);
  }
  if (plan.has_target) require_supported(editor, destination, has_guards, findings.unsupported, warnings);
  lower_to_result_opset(editor, plan, opsets, warnings);

  // Finish, check and verify.
  finish(editor, plan, table);
  const bool has_changed = table.any(&Recurrence::is_rewritten) || plan.exposed || plan.simplifies ||
                           plan.has_chosen_outputs || editor.opset() != opsets.input ||
                           table.any(&Recurrence::is_a_run_of_steps);
  update_metadata(editor, original, plan, has_changed, warnings);
  shorten_new_names(editor, original, table);
  if (lowers_opset || plan.has_target) match_ir_version(model.proto);
  check(editor, original, warnings);
  if (details.chunking) details.chunking->axes = calls.with_layers;
  if (!plan.verifies) return model;
  findings.verification = verify(earlier, model, plan, details, calls.exposure, warnings);
  explain_noise(fixed_integers, original, plan, *findings.verification);
  return model;
}

}  // namespace scanify
