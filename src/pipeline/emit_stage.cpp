#include <algorithm>

#include "src/emit/emit_loop.hpp"
#include "src/emit/emit_scan.hpp"
#include "src/emit/native/emit_native.hpp"
#include "src/emit/native/guards.hpp"
#include "src/pipeline/stages.hpp"
#include "src/scan/body.hpp"
#include "src/scan/forward.hpp"

namespace scanify {
namespace {

void fall_back_on_declared_length(Scan& scan, const Recurrence& it) {
  const auto declared = it.job.declared_lengths.find({it.entry.location, it.entry.name});
  if (is_known(scan.steps) || declared == it.job.declared_lengths.end()) return;
  // A wrong length fails loudly only where an input is cut into steps.
  const NameSet read = read_names(scan);
  if (std::ranges::none_of(scan.inputs, [&](const auto& input) { return read.contains(input.step); })) return;
  scan.steps = declared->second;
  it.warn(fmt::format("unrolled for the {} that value_info declares, which could not be confirmed",
                      counted(declared->second, "step")));
}

bool runs_as_a_scan(const Scan& scan, const Recurrence& it) {
  NodeFactory trial = it.factory->body();
  emit_scan(scan, trial);
  Nodes nodes = trial.take_body();
  Graph graph(it.factory->scope(), nodes, {});
  return it.job.may_be_in_result(nodes[0], graph);
}

/// A target that has Scan may still not run this one.
Form form_of_this_scan(Scan& scan, const Recurrence& it) {
  const Job& job = it.job;
  if (!job.target || it.form() != Form::scan || it.is_kept || runs_as_a_scan(scan, it)) return it.form();
  run_forward_along_first_axis(scan, *it.factory);
  if (job.is_form_given() || runs_as_a_scan(scan, it)) return Form::scan;
  if (job.target->has("Loop")) return Form::loop;
  return job.unroller.obstacle(scan, it.factory->scope()) ? Form::scan : Form::unroll;
}

}  // namespace

bool emit_as_layers(Scans& scans, Recurrence& recurrence) {
  Job& job = recurrence.job;
  // A target takes a layer apart only because it does not run it well.
  const bool may_be_layer = job.asks_for_native() || !is_layer(recurrence.site.node);
  if (!job.prefers_native() || recurrence.is_kept || !may_be_layer) return false;
  NodeReport& entry = recurrence.entry;
  entry.reason.clear();
  if (job.guards_layers_against(Fault::layers_drop_nan) && !job.can_guard_against_nan()) {
    entry.reason = fmt::format(
        "the layers of {} may turn NaN into a number, and the guard against that takes opset {} and {}; a target with "
        "\"faults\": [] needs none",
        quote(job.options.target.value_or("")), native::kNanGuardOpset, fmt::join(native::kNanGuardOperators, ", "));
    return false;
  }
  const native::WhyNot why_not = [&](const NodeProto& layer, Graph& graph) -> Obstacle {
    if (job.guards_layers_against(Fault::layers_drop_nan) && !native::bounds_its_state(layer)) {
      return decline("its state can overflow, which the target's {} would hide", layer.op_type());
    }
    return job.why_not_native(layer, graph);
  };
  std::string op_type;
  Scans others;
  for (Scan& scan : scans) {
    const OrDeclined<std::string> written =
        native::emit_native(scan, recurrence.site.graph, why_not, *recurrence.factory);
    if (!written) {
      entry.reason = written.declined().reason;
      others.push_back(std::move(scan));
      continue;
    }
    op_type = *written;
    if (op_type == "GRU" && !is_known(scan.steps) && entry.op == "Loop" && !job.target) {
      recurrence.warn(
          "unlike the Loop, a bare GRU ends ONNX Runtime's process on an empty sequence; --target onnxruntime makes "
          "that an error");
    }
  }
  scans = std::move(others);
  if (scans.empty()) entry.native_op = op_type;
  return !op_type.empty();
}

void emit_stage(Scan scan, Recurrence& recurrence) {
  if (scan.states.empty() && scan.outputs.empty()) return;
  NodeFactory& factory = *recurrence.factory;
  const Form form = form_of_this_scan(scan, recurrence);
  if (form != recurrence.form()) recurrence.entry.outcome = outcome_of(form);
  if (form == Form::loop) {
    emit_loop(std::move(scan), factory);
    return;
  }
  if (form == Form::unroll) {
    fall_back_on_declared_length(scan, recurrence);
    const Obstacle obstacle = recurrence.job.unroller.obstacle(scan, factory.scope());
    if (!obstacle) {
      recurrence.job.unroller.emit(scan, factory);
      return;
    }
    // It is written as a Scan for now. The refusal stands only if an output turns out to depend on it.
    recurrence.entry.outcome = Outcome::refused;
    recurrence.entry.reason = obstacle->reason;
  }
  emit_scan(std::move(scan), factory);
}

}  // namespace scanify
