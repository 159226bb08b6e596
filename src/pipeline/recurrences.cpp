#include "src/pipeline/recurrences.hpp"

#include <set>

#include "onnx_rewrite/graph/tags.hpp"
#include "src/scan/products.hpp"

namespace scanify {
namespace {

bool holds_features(const Fact& fact) { return is_floating(fact.type) && fact.rank() >= 1; }

/// The width that the first input had before its projection.
Size input_size_of(const Scan& scan, const WeightProducts& products, Scope& outer) {
  if (!products.projections.empty()) return outer.fact(products.projections[0].rows).dim(-1);
  const auto input = std::ranges::find_if(scan.inputs, holds_features, &Scan::ScannedTensor::fact);
  return input != scan.inputs.end() ? input->fact.dim(-1) : kUnknown;
}

bool gets_a_row(const NodeProto& node, bool lists_scans) {
  return is_recurrence(node) && (lists_scans || !is_op(node, "Scan"));
}

void visit_inner_first(GraphProto& graph, const std::string& location,
                       const std::function<void(NodeProto&, const std::string&)>& visit) {
  for (NodeProto& node : *graph.mutable_node()) {
    for (GraphProto* inner : subgraphs(node)) visit_inner_first(*inner, location_of(*inner, node, location), visit);
    visit(node, location);
  }
}

}  // namespace

bool Recurrence::is_named_in(const std::vector<std::string>& names) const {
  return std::ranges::any_of(
      names, [&](const auto& name) { return name == op_type || name == label || name == label_in_function; });
}

void Recurrence::describe(const Layer& layer, Scope& scope) {
  direction = layer.direction;
  input_size = layer.input_size.if_known();
  hidden_size = layer.hidden_size.if_known();
  attributes = unusual_attributes(layer);
  has_constant_weights = scope.constant(layer.w) && scope.constant(layer.r);
}

void Recurrence::describe(const Scan& scan, Scope& outer) {
  const WeightProducts products = find_weight_products(scan, outer);
  // The Scan of steps that ran backward reads a reversed tensor, and so does not show that.
  if (!is_a_run_of_steps()) {
    direction = std::ranges::all_of(scan.inputs, &Scan::ScannedTensor::backward) ? "reverse" : "forward";
  }
  input_size = input_size_of(scan, products, outer).if_known();
  const auto state = std::ranges::find_if(scan.states, holds_features, &Scan::State::fact);
  if (state != scan.states.end()) hidden_size = state->fact.dim(-1).if_known();
  for (const Product& product : products.all()) {
    has_constant_weights = has_constant_weights.value_or(true) && outer.constant(product.matrix);
  }
}

Recurrence& RecurrenceTable::add(const NodeProto& node, const std::vector<std::string>& kept, const Inlined& inlined) {
  Recurrence& row =
      rows.emplace_back(Recurrence{.id = rows.size(), .op_type = node.op_type(), .label = label_of(node)});
  const auto origin = inlined.origins.find(row.label);
  row.label_in_function = origin != inlined.origins.end() ? origin->second.label : row.label;
  row.is_kept = row.is_named_in(kept);
  if (row.is_kept) row.reason = kKeptByName;
  return row;
}

void RecurrenceTable::list(Editor& editor, bool lists_scans, const std::vector<std::string>& kept,
                           const Inlined& inlined) {
  visit_inner_first(editor.graph(), "", [&](NodeProto& node, const std::string& location) {
    if (find(node) == nullptr && gets_a_row(node, lists_scans)) add_tag(node, add(node, kept, inlined).id);
    if (Recurrence* row = find(node)) {
      row->location = location;
      row->has_nodes = true;
    }
  });
}

void RecurrenceTable::list_functions(const ModelProto& model, bool lists_scans, const std::vector<std::string>& kept) {
  for (const FunctionProto& function : model.functions()) {
    for_each_node(function.node(), [&](const NodeProto& node) {
      if (!gets_a_row(node, lists_scans)) return;
      Recurrence& row = add(node, kept);
      row.location = function.name();
      row.needs_loops_flag = !row.is_kept;  // A function that holds any other recurrence has been inlined.
      if (row.needs_loops_flag) row.reason = "only --loops looks at a Loop in a function";
    });
  }
}

std::vector<Recurrence*> RecurrenceTable::owners(const NodeProto& node) {
  std::vector<Recurrence*> found;
  for (const size_t id : tags_of(node)) found.push_back(&rows.at(id));
  return found;
}

Recurrence* RecurrenceTable::find(const NodeProto& node) {
  const std::vector<Recurrence*> found = is_recurrence(node) ? owners(node) : std::vector<Recurrence*>();
  return found.empty() ? nullptr : found[0];
}

bool RecurrenceTable::is_new_layer(const NodeProto& node) {
  const Recurrence* row = is_layer(node) ? find(node) : nullptr;
  return row != nullptr && row->has_new_layers;
}

void RecurrenceTable::assign(Patch& patch, Recurrence& recurrence) {
  recurrence.has_nodes = true;
  for (NodeProto& node : patch.nodes) {
    // A recurrence that has a tag already was an inner one, and has moved out of the body.
    if (recurrence.outcome == Outcome::unrolled || (is_recurrence(node) && tags_of(node).empty())) {
      add_tag(node, recurrence.id);
    }
  }
}

void RecurrenceTable::mark_removed(const Nodes& nodes, Warnings& warnings) {
  std::vector<bool> has_a_node(rows.size());
  for_each_node(nodes, [&](const NodeProto& node) {
    for (const size_t id : tags_of(node)) has_a_node.at(id) = true;
  });
  for (Recurrence& row : rows) {
    if (has_a_node[row.id] || !row.has_nodes || row.outcome == Outcome::removed) continue;
    row.outcome = Outcome::removed;
    row.reason = "no output depends on it";
    row.is_quantized = row.needs_loops_flag = false;
    row.native_op.clear();
  }
  // Layers in different branches may have the same label.
  std::set<std::string> gone;
  for (const Recurrence& row : rows) {
    if (row.outcome == Outcome::removed) gone.insert(row.label);
  }
  for (const Recurrence& row : rows) {
    if (row.outcome != Outcome::removed) gone.erase(row.label);
  }
  for (const std::string& label : gone) warnings.withdraw(label);
}

void RecurrenceTable::require_all_found(std::string_view flag, const std::vector<std::string>& names) const {
  for (const std::string& name : names) {
    const bool is_operator =
        name == "Loop" || name == "Scan" || name == kUnrolledSteps || std::ranges::count(kLayerOperators, name) > 0;
    if (is_operator || any([&](const Recurrence& row) { return row.is_named_in({name}); })) continue;
    std::set<std::string> labels;
    for (const Recurrence& row : rows) labels.insert(row.label);
    fail("{} names {}, which is no recurrent operator or node; the model has {}", flag, quote(name),
         labels.empty() ? "none" : quote_some({labels.begin(), labels.end()}));
  }
}

}  // namespace scanify
