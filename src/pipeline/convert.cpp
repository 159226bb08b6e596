// The stage that converts each recurrence, and records why the others stay.

#include <set>

#include "onnx_rewrite/decompositions/decompose.hpp"
#include "onnx_rewrite/passes/declarations.hpp"
#include "src/import/layer/forward_layers.hpp"
#include "src/import/layer/native_layer.hpp"
#include "src/pipeline/conversion.hpp"
#include "src/target/target_file.hpp"

namespace scanify {
namespace {

/// Records why the node stays, and warns for each flag that would have changed it.
void leave_as_it_is(NodeConversion& conversion, const std::string& reason) {
  if (conversion.row.is_kept) return;
  conversion.row.reason = reason;
  if (is_layer(conversion.site.node)) return;
  const bool is_loop = is_op(conversion.site.node, "Loop");
  if (conversion.plan().uses_int8()) {
    conversion.warn(fmt::format("stays in floating point, because {}{}", is_loop ? "it stays a Loop: " : "", reason));
  }
  if (conversion.plan().form == Form::unroll && is_loop) conversion.warn("the result still has this Loop: " + reason);
}

/// A new layer does the work of the layers of one step that were in the body.
void mark_absorbed_layers(const Patch& patch, const NodeConversion& conversion, RecurrenceTable& table) {
  std::set<Recurrence*> absorbed;
  for (const GraphProto* body : subgraphs(conversion.site.node)) {
    for (const NodeProto& node : body->node()) absorbed.insert(is_layer(node) ? table.find(node) : nullptr);
  }
  for (const NodeProto& node : patch.nodes) absorbed.erase(table.find(node));
  absorbed.erase(nullptr);
  for (Recurrence* inner : absorbed) {
    inner->outcome = Outcome::removed;
    inner->reason =
        fmt::format("the {} that {} became does its work", conversion.row.native_op, quote(conversion.row.label));
  }
}

/// A Scan of the model's own stays the node that it is, unless this holds or a transform changes it.
bool must_be_written_anew(const NodeConversion& conversion) {
  const Plan& plan = conversion.plan();
  if (conversion.row.op_type != "Scan" || plan.form != Form::scan) return true;
  return plan.streams() || plan.calls || !conversion.row.carried_states.empty() ||
         (plan.has_target && !conversion.destination.accepts(conversion.site.node, conversion.site.graph));
}

std::optional<Patch> import_transform_and_emit(NodeConversion& conversion, const SeenRowsByMatrix* seen_rows,
                                               RecurrenceTable& table) {
  OrDeclined<Scans> scans = import_node(conversion);
  if (!scans) {
    leave_as_it_is(conversion, scans.declined().reason);
    return std::nullopt;
  }
  const bool is_transformed = transform_scans(*scans, seen_rows, conversion);
  if (is_op(conversion.site.node, "Loop")) remember_output_facts(scans->front(), conversion.site.graph);

  Recurrence& row = conversion.row;
  emit_as_layers(*scans, conversion);
  if (hoist_from_loops(*scans, conversion) && !scans->empty()) emit_as_layers(*scans, conversion);
  if (!is_transformed && !row.is_hoisted && !row.has_new_layers && !must_be_written_anew(conversion)) {
    if (row.reason.empty()) row.reason = "no flag changes it";
    return std::nullopt;
  }
  row.outcome = row.native_op.empty() ? outcome_of(conversion.plan().form) : Outcome::native;
  if (row.is_hoisted && scans->empty() && row.native_op.empty()) {
    row.outcome = Outcome::removed;
    row.reason = "its work is done for all steps at once, with no loop";
  }
  for (Scan& scan : *scans) emit_in_planned_form(std::move(scan), conversion);

  Patch patch = conversion.factory->take_patch();
  if (!row.native_op.empty()) mark_absorbed_layers(patch, conversion, table);
  RecurrenceTable::assign(patch, row);
  return patch;
}

Patch with_layer_node(NodeProto node, const Layer& layer, NodeConversion& conversion) {
  if (conversion.plan().exposed) {
    keep_states_of_empty_rows(node, layer, conversion.row.carried_states, *conversion.factory);
  }
  conversion.factory->add(std::move(node));
  return conversion.factory->take_patch();
}

std::optional<Patch> keep_layer(NodeConversion& conversion) {
  const Site& site = conversion.site;
  const Layer layer = read_layer(site.node, site.graph, !site.is_conditional);
  conversion.row.describe(layer, site.graph);
  if (conversion.row.carried_states.empty()) return std::nullopt;
  conversion.start_patch();
  return with_layer_node(site.node, layer, conversion);
}

/// This serves a runtime that has the layer only in the forward direction.
std::optional<Patch> as_native_forward_layers(const Layer& layer, NodeConversion& conversion) {
  const Destination& destination = conversion.destination;
  const bool can_be_split = layer.direction != "forward" && !layer.is_8_bit && conversion.row.carried_states.empty();
  if (!can_be_split || !conversion.plan().has_target) return std::nullopt;
  const auto accepts = [&](const NodeProto& node, Graph& graph) {
    return is_layer(node) ? !destination.why_not_native(node, graph) : destination.accepts(node, graph);
  };
  Patch patch = as_forward_layers(conversion.site, layer, conversion.start_patch());
  if (!decompose(patch, conversion.site, accepts)) return std::nullopt;
  Recurrence& row = conversion.row;
  row.describe(layer, conversion.site.graph);
  row.outcome = Outcome::native;
  row.native_op = row.op_type;
  row.reason =
      layer.directions() == 2 ? "two forward layers, one on the steps in reverse" : "forward, on the steps in reverse";
  RecurrenceTable::assign(patch, row);
  return patch;
}

/// A layer of a dynamic length cannot be unrolled, and the processor runs it faster than a Scan.
bool is_left_to_the_processor(const NodeProto& node, const NodeConversion& conversion) {
  const Site& site = conversion.site;
  return conversion.destination.runs_any_length_on_the_processor(node.op_type()) && !conversion.plan().uses_int8() &&
         !is_known(steps_of_recurrence(site)) && conversion.plan().runtime.hands_over(node, site.graph) &&
         !default_runtime().obstacle(node, site.graph);
}

/// Leaves the layer the operator that it is, if the runtime runs that right and no flag needs it taken apart.
std::optional<Patch> as_native_layer(NodeConversion& conversion) {
  const Site& site = conversion.site;
  const Plan& plan = conversion.plan();
  const bool may_be_native = plan.native != Native::never;
  if (!(may_be_native || plan.runtime.falls_back_on(site.node.op_type())) || !site.graph.is_read(site.node)) {
    return std::nullopt;
  }
  const Layer layer = read_layer(site.node, site.graph, !site.is_conditional);
  NodeProto node = normalized_layer(site.node, layer, site.graph.editor().names());
  std::string reason = plan.has_target ? "the target runs it" : "it is native already";
  if (const Obstacle obstacle = may_be_native ? conversion.destination.why_not_native(node, site.graph) : Declined()) {
    if (std::optional<Patch> patch = may_be_native ? as_native_forward_layers(layer, conversion) : std::nullopt) {
      return patch;
    }
    conversion.row.reason = obstacle->reason;
    if (!is_left_to_the_processor(node, conversion)) return std::nullopt;
    reason = "its length is dynamic, so it runs on the processor";
  }
  conversion.row.describe(layer, site.graph);
  conversion.row.outcome = Outcome::native;
  conversion.row.reason = reason;
  repeat_single_row_states(node, layer, conversion.start_patch());
  return with_layer_node(std::move(node), layer, conversion);
}

std::optional<Patch> convert_node(NodeConversion& conversion, const SeenRowsByMatrix* seen_rows,
                                  RecurrenceTable& table) {
  if (conversion.row.is_kept) return is_layer(conversion.site.node) ? keep_layer(conversion) : std::nullopt;
  std::optional<Patch> patch = is_layer(conversion.site.node) ? as_native_layer(conversion) : std::nullopt;
  return patch ? std::move(patch) : import_transform_and_emit(conversion, seen_rows, table);
}

}  // namespace

void convert_recurrences(Editor& editor, const Destination& destination, const Dims& dims,
                         const SeenRowsByMatrix* seen_rows, RecurrenceTable& table, Warnings& warnings) {
  Unroller unroller;
  bool has_an_invalid_node = false;
  Graph graph(editor);
  rewrite_recurrences(graph, [&](const Site& site) -> std::optional<Patch> {
    Recurrence* row = table.find(site.node);
    if (row == nullptr) return std::nullopt;
    NodeConversion conversion{site, *row, destination, unroller, warnings};
    try {
      std::optional<Patch> patch = convert_node(conversion, seen_rows, table);
      row->is_rewritten = patch.has_value();
      return patch;
    } catch (const InputError& error) {
      // The pass goes on, so that the user hears of all invalid nodes at once.
      const bool had_to_go = is_layer(site.node) || (is_op(site.node, "Scan") && destination.plan.form != Form::scan);
      leave_as_it_is(conversion, error.what());
      if (!row->is_kept && (had_to_go || row->outcome != Outcome::kept)) row->outcome = Outcome::refused;
      has_an_invalid_node |= row->outcome == Outcome::refused;
      return std::nullopt;
    }
  });
  // More follows through a Scan than through a Loop.
  if (destination.plan.inputs.fixes_sizes()) fix_declared_sizes(graph, dims);
  if (has_an_invalid_node) require_none_refused(editor, destination.plan, table);
}

}  // namespace scanify
