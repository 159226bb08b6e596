// Decides which runs of unrolled steps are rolled up, and gives each a row. The search is in src/import/steps/.

#include <algorithm>

#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/graph/tags.hpp"
#include "src/emit/native/emit_native.hpp"
#include "src/import/steps/roll.hpp"
#include "src/pipeline/stages.hpp"
#include "src/scan/tidy/tidy.hpp"

namespace scanify {
namespace {

/// From this many multiplications in a step on, the cost of running a Scan's body is below a tenth of the step.
constexpr int64_t kHeavyStep = 200'000;
/// A run may leave out a first or a last step that differs, and still follow the length.
constexpr int64_t kMostStepsLeftOut = 2;
/// Fewer steps that read parts of a value may be the heads of an attention, and no steps in time.
constexpr int64_t kManySteps = 8;

/// The lengths that will be made dynamic.
Ints traced_lengths(const Plan& plan, const ModelInputs& inputs) {
  Ints lengths;
  if (inputs.time && inputs.time->traced_length) lengths.push_back(*inputs.time->traced_length);
  for (const FreedSize& size : plan.freed) {
    if (!size.is_a_batch()) lengths.push_back(size.traced);
  }
  return lengths;
}

/// Blocks that share their weights also repeat, and each takes the whole sequence. They are easier to make dynamic one
/// by one.
Obstacle why_no_steps_in_time(const steps::FoundRun& run, const Ints& lengths) {
  const auto counts_the_steps = [&](int64_t length) { return std::abs(run.steps - length) <= kMostStepsLeftOut; };
  const auto is_in_a_step = [&](int64_t length) { return std::ranges::count(run.sizes_in_a_step, length) > 0; };
  if (std::ranges::any_of(lengths, counts_the_steps)) {
    return run.reads_a_sequence ? Obstacle()
                                : decline("its steps read no sequence, so their number does not follow one");
  }
  const bool may_be_blocks = run.steps < kManySteps || !run.reads_a_sequence;
  return may_be_blocks && std::ranges::any_of(lengths, is_in_a_step)
             ? decline("each of its steps may take the whole sequence")
             : Obstacle();
}

bool fuses(Scan scan, const Destination& destination, Graph& graph, NodeFactory& outer) {
  if (destination.plan.native == Native::never || destination.why_no_new_layers()) return false;
  NodeFactory discarded(outer.scope(), "trial");
  tidy(scan, discarded);
  return static_cast<bool>(native::emit_native(
      std::move(scan), graph, std::bind_front(&Destination::why_not_new_layer, &destination), discarded));
}

int64_t multiplications_in_a_step(const Scan& scan, NodeFactory& outer) {
  Scope body(&outer.scope());
  for (const Scan::State& state : scan.states) body.assume(state.current, state.fact);
  for (const Scan::ScannedTensor& input : scan.inputs) body.assume(input.step, input.fact);
  int64_t total = 0;
  for (const NodeProto& node : scan.body) {
    body.learn(node);
    if (!is_any_op(node, {"Conv", "Gemm", "MatMul"})) continue;
    const NodeView op{node, body};
    const Size terms = is_op(node, "Conv") ? product_after(op.input(1).shape.value_or(Sizes(1)), 0)
                                           : op.input(0).dim(int_attribute(node, "transA", 0) != 0 ? 0 : -1);
    total += (product_of(op.result().shape.value_or(Sizes(1))) * terms).if_known().value_or(0);
  }
  return total;
}

Obstacle why_slower(const steps::FoundRun& run, const Scan* scan, const Destination& destination, Graph& graph,
                    NodeFactory& outer) {
  const Plan& plan = destination.plan;
  if (scan == nullptr ? run.reads_another_run : fuses(*scan, destination, graph, outer)) return std::nullopt;
  if (plan.form == Form::unroll) return decline("it is no layer that the target runs, so it would be unrolled again");
  if (scan == nullptr || (plan.form == Form::scan && multiplications_in_a_step(*scan, outer) >= kHeavyStep)) {
    return std::nullopt;
  }
  return decline("it is no layer that the target runs, and steps so small run faster unrolled; --roll rolls them");
}

void add_row(const steps::FoundRun& run, const Plan& plan, RecurrenceTable& table) {
  NodeProto stand_in;
  stand_in.set_op_type(std::string(kUnrolledSteps));
  stand_in.set_name(run.label);
  Recurrence& row = table.add(stand_in, plan.kept);
  row.unrolled_steps = run.steps;
  row.direction = run.is_backward ? "reverse" : "forward";
  if (run.obstacle) {
    row.reason = run.obstacle->reason;
  } else if (!run.has_a_scan) {
    row.outcome = Outcome::removed;
    row.reason = "all are computed at once, since none needs the one before";
  }
}

/// Runtimes refuse a Scan of no steps.
void check_shortest_length(const steps::FoundRun& run, const Plan& plan, Warnings& warnings) {
  for (const FreedSize& size : plan.freed) {
    const int64_t left_out = size.traced - run.steps;
    if (!run.has_a_scan || left_out < 1 || left_out > kMostStepsLeftOut) continue;
    const std::string text =
        fmt::format("its Scan leaves out {} that the exporter wrote differently, so {} must be at least {}",
                    counted(left_out, "step"), size.number ? "the length" : size.name, left_out + 1);
    if (!size.number) warnings.add(run.label, text);
    if (size.number && size.number <= left_out) fail("{}: {}", quote(run.label), text);
  }
}

}  // namespace

void roll_steps(Editor& editor, const Destination& destination, const ModelInputs& inputs, RecurrenceTable& table,
                Warnings& warnings) {
  const Plan& plan = destination.plan;
  const Ints lengths = traced_lengths(plan, inputs);
  const auto why_not = [&](const steps::FoundRun& run, const Scan* scan, Graph& graph, NodeFactory& outer) -> Obstacle {
    if (std::ranges::count(plan.kept, kUnrolledSteps) + std::ranges::count(plan.kept, run.label) > 0) {
      return decline(kKeptByName);
    }
    return plan.rolling == Rolling::always ? why_no_steps_in_time(run, lengths)
                                           : why_slower(run, scan, destination, graph, outer);
  };

  std::unordered_map<std::string, size_t> rows_by_label;
  for (const steps::FoundRun& run : steps::roll(editor, {!lengths.empty(), why_not})) {
    if (run.has_a_scan) rows_by_label[run.label] = table.rows.size();
    add_row(run, plan, table);
    check_shortest_length(run, plan, warnings);
  }
  for (NodeProto& node : *editor.graph().mutable_node()) {
    if (is_op(node, "Scan") && rows_by_label.contains(node.name())) add_tag(node, rows_by_label.at(node.name()));
  }
}

}  // namespace scanify
