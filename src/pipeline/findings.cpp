#include "src/pipeline/findings.hpp"

#include <algorithm>

namespace scanify {
namespace {

/// From this many nodes on OpenVINO takes seconds to load a model.
constexpr int64_t kManyNodes = 3000;

bool any_has(Outcome outcome, const RecurrenceTable& table) {
  return table.any([&](const Recurrence& row) { return row.outcome == outcome; });
}

void warn_of_idle_flags(const Plan& plan, Findings& findings) {
  const RecurrenceTable& table = findings.recurrences;
  Warnings& warnings = findings.warnings;
  const bool keeps_any = table.any(&Recurrence::is_kept);
  // The advice names the flags that have kept some recurrence from being converted.
  std::string advice = keeps_any ? "; --keep leaves its nodes as they are" : "";
  if (table.any(&Recurrence::needs_loops_flag)) advice += "; add --loops for the model's Loops";
  if (findings.needs_roll_flag) advice += "; add --roll for the model's unrolled steps";

  if (plan.uses_int8() && !table.any(&Recurrence::is_quantized)) {
    warnings.add("--quantize int8 found nothing that it could quantize" + advice);
  }
  const std::optional<Form> form = plan.requested.form;
  if (form == Form::unroll && !any_has(Outcome::unrolled, table)) {
    warnings.add("--to unroll found nothing that it could unroll" + advice);
  }
  if (form == Form::loop && !any_has(Outcome::loop, table)) {
    warnings.add("--to loop found nothing that it could make a Loop" + advice);
  }
  if (form == Form::native && !any_has(Outcome::native, table)) {
    warnings.add("--to native found nothing that it could make an RNN, a GRU or an LSTM" +
                 (plan.uses_int8() ? "; those have no int8 form, so leave out --quantize" : advice));
  }
  if (plan.requested.loops && !table.any([](const Recurrence& row) { return row.op_type == "Loop"; })) {
    warnings.add("--loops found no Loop");
  }
  if (plan.requested.roll && !table.any(&Recurrence::is_a_run_of_steps)) warnings.add("--roll found no unrolled steps");
  if (!plan.states.empty() && !plan.calls && !plan.streams() && !plan.feeds_states_back) {
    warnings.add("--state changes nothing without --sequence, --stream, or --quantize with --samples");
  }
  if (plan.is_stateless && !plan.calls) warnings.add("--stateless changes nothing without --sequence");
  if (!plan.kept.empty() && !keeps_any) warnings.add("--keep matches no node that would have been converted");
}

void warn_of_direction_attributes(const RecurrenceTable& table, Warnings& warnings) {
  for (const Recurrence& row : table.rows) {
    if (!row.has_direction_attributes || row.op_type == "Scan" || row.direction == "forward") continue;
    warnings.add(
        row.label,
        "at opset 9 a backward Scan needs direction attributes, which some runtimes ignore; --opset 10 avoids them");
  }
}

std::string way_to_fewer_nodes(const Plan& plan, const RecurrenceTable& table) {
  if (!any_has(Outcome::unrolled, table)) {
    return plan.simplifies ? "" : "; --roll, --simplify and fixed shapes may remove many";
  }
  const bool may_keep_loops = !plan.has_target && !plan.fixed_integers;
  if (plan.streams() || !plan.states.empty()) return may_keep_loops ? "; --to scan or --to loop needs fewer" : "";
  return fmt::format("; unroll fewer steps and carry the state between calls with --stream{}",
                     may_keep_loops ? ", or use --to scan or --to loop" : "");
}

}  // namespace

Report make_report(const Findings& findings) {
  Report report{.states = findings.states,
                .warnings = findings.warnings.texts(),
                .verification = findings.verification,
                .unsupported = findings.unsupported,
                .stream = findings.stream,
                .freed = findings.freed,
                .approximations = {findings.approximations.begin(), findings.approximations.end()},
                .sequence = findings.sequence};
  for (const Recurrence& row : findings.recurrences.rows) {
    report.nodes.push_back({row.label, row.op_type, row.location, row.direction, row.input_size, row.hidden_size,
                            row.attributes, row.has_constant_weights, row.is_quantized, row.outcome, row.reason,
                            row.native_op, row.is_merged, row.calibration_gain_db, row.unrolled_steps});
  }
  return report;
}

Report make_report(const Plan& plan, Findings findings, const ModelProto& result) {
  std::map<std::string, int64_t> operators;
  int64_t nodes = 0;
  const auto count = [&](const NodeProto& node) {
    ++operators[node.op_type()];
    ++nodes;
  };
  for_each_node(result.graph().node(), count);
  for (const FunctionProto& function : result.functions()) for_each_node(function.node(), count);

  const RecurrenceTable& table = findings.recurrences;
  warn_of_idle_flags(plan, findings);
  if (!plan.has_target && opset_of(result) < 10) warn_of_direction_attributes(table, findings.warnings);
  if (nodes > kManyNodes) {
    findings.warnings.add(fmt::format("the result has {} nodes, which some runtimes take many seconds to load{}", nodes,
                                      way_to_fewer_nodes(plan, table)));
  }

  Report report = make_report(findings);
  report.operators = std::move(operators);
  const auto has_become_slower = [](const Recurrence& row) {
    return row.has_faster_kernel && row.outcome == Outcome::scan;
  };
  if (!plan.has_target && !plan.uses_int8() && table.any(has_become_slower)) {
    report.hints.emplace_back(
        "in ONNX Runtime these Scans are slower than the layers were; --target onnxruntime picks the fastest form");
  }
  if (plan.uses_int8() && !findings.verification && table.any(&Recurrence::is_quantized)) {
    report.hints.emplace_back("int8 changes the results; --verify --samples FILE.npy measures how much, on your data");
  }
  if (findings.needs_roll_flag) report.hints.emplace_back("the model has unrolled steps; --roll makes a Scan of them");
  return report;
}

}  // namespace scanify
