#include "src/emit/emit_loop.hpp"
#include "src/emit/emit_scan.hpp"
#include "src/emit/native/emit_native.hpp"
#include "src/pipeline/conversion.hpp"
#include "src/scan/body.hpp"
#include "src/scan/forward.hpp"

namespace scanify {
namespace {

void fall_back_on_declared_length(Scan& scan, const NodeConversion& conversion) {
  const std::optional<int64_t> declared = conversion.row.declared_length;
  if (is_known(scan.steps) || !declared) return;
  // A wrong length fails loudly only where an input is cut into steps.
  const NameSet read = read_names(scan);
  if (std::ranges::none_of(scan.inputs, [&](const auto& input) { return read.contains(input.step); })) return;
  scan.steps = *declared;
  conversion.warn(fmt::format("unrolled for the {} that value_info declares, which could not be confirmed",
                              counted(*declared, "step")));
}

bool runs_as_a_scan(const Scan& scan, const NodeConversion& conversion) {
  NodeFactory trial = conversion.factory->body();
  emit_scan(scan, trial);
  Nodes nodes = trial.take_body();
  Graph graph(conversion.factory->scope(), nodes, {});
  return conversion.destination.accepts(nodes[0], graph);
}

/// A target that has Scan may still not run this one.
Form form_of_this_scan(Scan& scan, const NodeConversion& conversion) {
  const Plan& plan = conversion.plan();
  if (scan.may_change_shapes) return Form::unroll;
  if (!plan.has_target || plan.form != Form::scan || runs_as_a_scan(scan, conversion)) return plan.form;
  run_forward_along_first_axis(scan, *conversion.factory);
  if (plan.is_form_fixed || runs_as_a_scan(scan, conversion)) return Form::scan;
  if (plan.runtime.has("Loop")) return Form::loop;
  return conversion.unroller.obstacle(scan, conversion.factory->scope()) ? Form::scan : Form::unroll;
}

}  // namespace

void emit_as_layers(Scans& scans, NodeConversion& conversion) {
  const Plan& plan = conversion.plan();
  // A target takes a layer apart only because it does not run it well.
  if (plan.native == Native::never || (plan.native == Native::unless_slower && is_layer(conversion.site.node))) return;

  Recurrence& row = conversion.row;
  row.reason.clear();
  if (std::ranges::any_of(scans, &Scan::may_change_shapes)) return;
  if (const Obstacle obstacle = conversion.destination.why_no_new_layers()) {
    row.reason = obstacle->reason;
    return;
  }
  const native::WhyNot why_not = std::bind_front(&Destination::why_not_new_layer, &conversion.destination);

  std::string op_type;
  for (Scan& scan : std::exchange(scans, {})) {
    const OrDeclined<std::string> written =
        native::emit_native(scan, conversion.site.graph, why_not, *conversion.factory);
    if (!written) {
      row.reason = written.declined().reason;
      scans.push_back(std::move(scan));
      continue;
    }
    op_type = *written;
    row.has_new_layers = true;
    if (op_type == "GRU" && !is_known(scan.steps) && row.op_type == "Loop" && !plan.has_target) {
      conversion.warn(
          "unlike the Loop, a bare GRU ends ONNX Runtime's process on an empty sequence; --target onnxruntime makes "
          "that an error");
    }
  }
  if (scans.empty()) row.native_op = op_type;
}

void emit_in_planned_form(Scan scan, NodeConversion& conversion) {
  if (scan.states.empty() && scan.outputs.empty()) return;
  NodeFactory& factory = *conversion.factory;
  const Form form = form_of_this_scan(scan, conversion);
  if (form != conversion.plan().form) conversion.row.outcome = outcome_of(form);
  if (form == Form::loop) {
    emit_loop(std::move(scan), factory);
    return;
  }
  if (form == Form::unroll) {
    fall_back_on_declared_length(scan, conversion);
    const Obstacle obstacle = conversion.unroller.obstacle(scan, factory.scope());
    if (!obstacle) {
      conversion.unroller.emit(scan, factory);
      return;
    }
    // It is written as a Scan. A refusal stands only if an output turns out to depend on it.
    const bool is_handed_over =
        !is_known(scan.steps) && conversion.destination.runs_any_length_on_the_processor("Scan");
    conversion.row.outcome = is_handed_over ? Outcome::scan : Outcome::refused;
    conversion.row.reason = obstacle->reason;
  }
  emit_scan(std::move(scan), factory);
}

}  // namespace scanify
