// The pass that takes each recurrence through the three stages, and reports the ones that stay.

#include <algorithm>
#include <ranges>

#include "onnx_rewrite/passes/declarations.hpp"
#include "src/import/layer/native_layer.hpp"
#include "src/import/loop/stacking.hpp"
#include "src/import/recurrence.hpp"
#include "src/pipeline/describe.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {
namespace {

/// Records why the node stays, and tells each flag that would have changed it.
void leave_as_it_is(Recurrence& it, const std::string& reason, StateExposure& states) {
  it.entry.reason = reason;
  const bool is_loop = is_op(it.site.node, "Loop");
  const std::string cause = is_loop ? "it stays a Loop: " + reason : reason;
  states.leave_alone(it.site.node, cause);
  if (it.is_kept || is_layer(it.site.node)) return;
  if (it.job.quantizes()) it.warn("stays in floating point, because " + cause);
  if (it.job.unrolls() && is_loop) it.warn("the result still has this Loop: " + reason);
}

/// So that `report_removed` can tell whether anything is left of it.
void note_new_nodes(const Patch& patch, const Recurrence& it) {
  std::set<std::string> labels;  // The copies of a body's node share one.
  for (const NodeProto& node : patch.nodes) {
    if (it.entry.outcome == Outcome::unrolled || is_recurrence(node)) {
      labels.insert(it.job.editor.names().original(label_of(node)));
    }
  }
  const size_t place = it.job.report.draft().nodes.size() - 1;
  it.job.replaced_entries.insert(place);
  for (const std::string& label : labels) it.job.entries_by_new_node.emplace(label, place);
}

void note_new_layers(const Patch& patch, const Recurrence& it) {
  const auto label = [&](const NodeProto& node) { return it.job.editor.names().original(label_of(node)); };
  NameSet were_inside;
  for (const GraphProto* body : subgraphs(it.site.node)) {
    for_each_node(body->node(), [&](const NodeProto& node) { were_inside.insert(label(node)); });
  }
  for (const NodeProto& node : patch.nodes) {
    if (is_layer(node) && !were_inside.contains(label(node))) it.job.new_layers.insert(label(node));
  }
}

/// A new layer does the work of the layers of one step in its body. Their entries come just before its own.
void report_absorbed_layers(const Patch& patch, const Recurrence& it) {
  NameSet inner_layers;
  for (const GraphProto* body : subgraphs(it.site.node)) {
    for (const NodeProto& node : body->node()) {
      if (is_layer(node)) inner_layers.insert(label_of(node));
    }
  }
  for (const NodeProto& node : patch.nodes) inner_layers.erase(label_of(node));
  for (NodeReport& entry : std::views::reverse(it.job.report.draft().nodes)) {
    if (inner_layers.empty()) break;
    if (&entry == &it.entry || inner_layers.erase(entry.name) == 0) continue;
    entry.outcome = Outcome::removed;
    entry.reason = fmt::format("the {} that {} became does its work", it.entry.native_op, quote(it.entry.name));
  }
}

/// The importer has proved these. From the emitted nodes less may follow, as behind a state's default.
void remember_output_facts(const Scan& scan, Graph& graph) {
  for (const Scan::State& state : scan.states) {
    if (!state.last.empty()) graph.remember(state.last, state.fact);
  }
  for (const Scan::ScannedTensor& output : scan.outputs) graph.remember(output.whole, scan.fact_of_all_steps(output));
}

std::optional<Patch> through_the_stages(Recurrence& it, StateExposure& states) {
  OrDeclined<Scans> scans = import_stage(it);
  if (!scans) {
    leave_as_it_is(it, scans.declined().reason, states);
    return std::nullopt;
  }
  bool has_changed = !is_op(it.site.node, "Scan") || it.form() != Form::scan || (it.job.streams() && !it.is_kept) ||
                     (!it.is_kept && it.job.target && !it.job.may_be_in_result(it.site.node, it.site.graph));
  for (Scan& scan : *scans) has_changed |= transform_stage(scan, it, states);
  report_calibration(it);
  if (is_op(it.site.node, "Loop")) remember_output_facts(scans->front(), it.site.graph);
  has_changed |= emit_as_layers(*scans, it);
  if (!has_changed) {
    if (it.entry.reason.empty()) it.entry.reason = "no flag changes it";
    return std::nullopt;
  }
  if (!it.is_kept) it.entry.outcome = it.entry.native_op.empty() ? outcome_of(it.form()) : Outcome::native;
  for (Scan& scan : *scans) emit_stage(std::move(scan), it);
  Patch patch = it.factory->take_patch();
  note_new_nodes(patch, it);
  note_new_layers(patch, it);
  if (!it.entry.native_op.empty()) report_absorbed_layers(patch, it);
  return patch;
}

std::optional<Patch> as_native_layer(Recurrence& it, StateExposure& states) {
  const Layer layer = read_layer(it.site.node, it.site.graph, !it.site.is_conditional);
  describe(layer, it.site.graph, it.entry);
  NativeLayer native(it.site, layer);
  if (!states.expose(native, it.site, it.start_patch())) return std::nullopt;
  it.factory->add(native.node());
  return it.factory->take_patch();
}

/// Leaves the layer the operator it is, if the target runs that right and no flag needs it taken apart.
std::optional<Patch> as_layer_of_the_target(Recurrence& it, StateExposure& states) {
  const Job& job = it.job;
  if (!job.prefers_native() || !it.site.graph.is_read(it.site.node)) return std::nullopt;
  const auto is_restricted = [&](const char* subject) {
    return job.target && job.target->restricts(it.site.node.op_type(), subject);
  };
  if (it.exposes_state && std::ranges::any_of(std::array{"initial_h", "initial_c", "Y_h", "Y_c"}, is_restricted)) {
    return std::nullopt;
  }
  const Layer layer = read_layer(it.site.node, it.site.graph, !it.site.is_conditional);
  NativeLayer native(it.site, layer);
  native.spell_plainly();
  if (const Obstacle obstacle = job.why_not_native(native.node(), it.site.graph)) {
    it.entry.reason = obstacle->reason;
    return std::nullopt;
  }
  describe(layer, it.site.graph, it.entry);
  it.entry.outcome = Outcome::native;
  it.entry.reason = job.target ? "the target runs it" : "it is native already";
  states.expose(native, it.site, it.start_patch());
  native.repeat_single_row_states(*it.factory);
  it.factory->add(native.node());
  return it.factory->take_patch();
}

std::optional<Patch> convert_layer(Recurrence& it, StateExposure& states) {
  if (it.is_kept) return as_native_layer(it, states);
  if (std::optional<Patch> patch = as_layer_of_the_target(it, states)) return patch;
  return through_the_stages(it, states);
}

std::optional<Patch> convert_recurrence(const Site& site, Job& job, StateExposure& states) {
  Recurrence it{site, job, job.report.enter(site.node, site.location), job.kept.contains(site.node),
                states.asks_for(site.node)};
  if (job.former_loops.contains(it.entry.name)) it.entry.op = "Loop";
  std::optional<Patch> patch;
  try {
    patch = is_layer(site.node) ? convert_layer(it, states) : through_the_stages(it, states);
  } catch (const InputError& error) {
    // An invalid node. The pass goes on, so that the user hears of all of them at once.
    const bool had_to_go = is_layer(site.node) ? !it.is_kept : is_op(site.node, "Scan") && it.form() != Form::scan;
    const bool is_refused = had_to_go || it.entry.outcome != Outcome::kept;
    leave_as_it_is(it, error.what(), states);
    it.entry.outcome = is_refused ? Outcome::refused : Outcome::kept;
    job.has_invalid_node |= is_refused;
  }
  if (it.is_kept) it.entry.reason = kKeptByName;
  job.has_replaced_nodes |= patch.has_value();
  return patch;
}

bool is_reported(const NodeProto& node, const Job& job) {
  return is_recurrence(node) && (!is_op(node, "Scan") || job.may_change_existing_scans());
}

/// The functions that hold any other recurrence have been inlined.
void report_nodes_in_functions(Job& job) {
  for (const FunctionProto& function : job.editor.model().proto.functions()) {
    for_each_node(function.node(), [&](const NodeProto& node) {
      if (!is_reported(node, job)) return;
      job.report.enter(node, function.name()).reason =
          job.kept.contains(node) ? kKeptByName : "only --loops looks at a Loop in a function";
    });
  }
}

}  // namespace

void convert_recurrences(Job& job) {
  StateExposure states(job);
  NameSet converted_outputs;
  Graph graph(job.editor);
  graph.rewrite_nested([&](const Site& site) {
    states.follow(site);
    if (!is_reported(site.node, job)) {
      return converted_outputs.contains(input_of(site.node, 0)) ? stack_directly(site) : std::nullopt;
    }
    std::optional<Patch> patch = convert_recurrence(site, job, states);
    if (patch && is_op(site.node, "Loop")) {
      converted_outputs.insert(site.node.output().begin(), site.node.output().end());
    }
    return patch;
  });
  if (job.fixes_sizes()) fix_declared_sizes(graph, job.dims);  // More follows through a Scan than through a Loop.
  report_nodes_in_functions(job);
  job.kept.require_all_found(job.report.draft().nodes);
  if (!job.has_invalid_node) states.finish();
}

}  // namespace scanify
