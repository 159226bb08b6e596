#include "onnx_rewrite/batching/batch_model.hpp"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <unordered_map>

#include "onnx_rewrite/analysis/infer.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/graph/walk.hpp"

namespace onnx_rewrite {
namespace {

/// The values that are not shared, by the names that they have in the graph of one row.
using RowsByName = std::unordered_map<std::string, Rows>;

/// A layer's state has its batch before its features, and an image has it first.
RowLayout likely_layout(const Sizes& shape) {
  const int64_t rank = std::ssize(shape);
  if (rank == 3 && shape[1] == 1) return RowLayout::folded(1);
  return rank > 0 && shape[0] == 1 ? RowLayout::folded(0) : RowLayout::own_axis(0);
}

/// The layouts of a tensor that is scanned along `axis`, and of one step of it. The steps stay on that axis.
std::pair<RowLayout, RowLayout> layouts_to_scan(const Rows& rows, int64_t axis) {
  RowLayout whole = rows.layout;
  if (whole.axis == axis || (whole.axis < axis && !whole.is_folded())) whole = RowLayout::own_axis(axis + 1);
  return {whole, {whole.kind, whole.axis - (whole.axis > axis ? 1 : 0)}};
}

/// What holds for the tensor of all rows.
Fact fact_of_all(const Fact& row, RowLayout layout, const Size& count) {
  Fact all{row.type, row.shape};
  if (layout.is_shared() || !all.shape) return all;
  if (!layout.is_folded()) all.shape->insert(all.shape->begin() + layout.axis, 1);
  all.shape->at(layout.axis) = all.dim(layout.axis) * count;
  return all;
}

/// Adds the values of the graph that may differ between the rows. Shape and Size give the same for all.
void add_dependents(const GraphProto& graph, const RowsByName& outer, NameSet& differing) {
  const auto differs = [&](const std::string& name) { return differing.contains(name) || outer.contains(name); };
  for (const NodeProto& node : graph.node()) {
    if (is_any_op(node, {"Shape", "Size"}) || std::ranges::none_of(reads(node), differs)) continue;
    differing.insert(node.output().begin(), node.output().end());
  }
  for (const ValueInfoProto& output : graph.output()) {
    if (outer.contains(output.name())) differing.insert(output.name());
  }
}

/// Writes the nodes of one graph anew. Names are unique in the model, so one table serves all graphs.
class GraphBatcher {
 public:
  /// `row` has the facts of one row, and `all` those of the graph's new inputs.
  GraphBatcher(Scope& row, Scope& all, RowsByName& table) : row_(row), f_(all, "rows"), table_(table) {}

  NodeFactory& f() { return f_; }
  Batch batch() { return {f_, count_, true}; }

  Rows rows_of(const std::string& name) {
    const auto found = table_.find(name);
    return found != table_.end() ? found->second : Rows{f_.value(name), {}, row_.fact(name).shape.value_or(Sizes())};
  }

  Sizes shape_of(const std::string& name) {
    if (!row_.fact(name).shape) fail("the rank of {} is unknown", quote(name));
    return required(row_.fact(name).shape);
  }

  void define_input(const std::string& name, RowLayout layout) {
    if (!layout.is_shared()) table_[name] = {f_.value(name), layout, shape_of(name)};
  }

  void add_nodes(const GraphProto& graph, const Value& count) {
    count_ = count;
    NameSet outputs;
    for (const ValueInfoProto& output : graph.output()) outputs.insert(output.name());
    for (const NodeProto& node : graph.node()) {
      try {
        add_node(node, outputs);
      } catch (const InputError& error) {
        fail("{}: {}", node_text(node), error.what());
      }
    }
  }

 private:
  void add_node(const NodeProto& node, const NameSet& graph_outputs) {
    if (traits_of(node).elements == Elements::random) fail("it draws random numbers, and each row needs its own");
    if (std::ranges::none_of(reads(node), [&](const std::string& name) { return table_.contains(name); })) {
      f_.add(node);
      return;
    }
    RowsList operands;
    for (const std::string& input : node.input()) operands.push_back(rows_of(input));
    const OrDeclined<RowsList> results =
        subgraphs(node).empty() ? batch().apply({node, row_}, operands) : with_subgraphs(node, operands);
    if (!results) fail("{}", results.declined().reason);
    for (int at = 0; at < std::min<int>(node.output_size(), static_cast<int>(results->size())); ++at) {
      const std::string& name = node.output(at);
      const Rows& rows = (*results)[at];
      if (name.empty()) continue;
      if (rows.is_shared()) {
        f_.add(make_node("Identity", {f_.name_of(rows.value)}, name));
        continue;
      }
      table_[name] = rows;
      if (f_.is_new(rows.value) && !graph_outputs.contains(name)) f_.bind(rows.value, name);
    }
  }

  OrDeclined<RowsList> with_subgraphs(const NodeProto& node, const RowsList& operands) {
    if (is_op(node, "If") && operands.at(0).is_shared()) return batch_branches(node);
    if (is_op(node, "Scan") || is_op(node, "Loop")) return batch_steps(node, operands);
    return decline("which of its subgraphs runs may differ from row to row");
  }

  /// Rewrites `body`, a copy of the subgraph `original`. Each entry of `outputs` that is unset gets the layout which
  /// that output has by itself.
  void batch_subgraph(const NodeProto& node, const GraphProto& original, GraphProto& body,
                      const std::vector<RowLayout>& inputs, std::vector<std::optional<RowLayout>>& outputs) {
    const Size count = f_.fact(count_).only_element();
    std::vector<Fact> facts = subgraph_inputs(node, row_);
    Scope row(row_, original, facts);
    facts.resize(inputs.size());
    for (int at = 0; at < body.input_size(); ++at) {
      facts[at] = fact_of_all(row.fact(body.input(at).name()), inputs[at], count);
      if (!inputs[at].is_shared()) *body.mutable_input(at) = declare(body.input(at).name(), facts[at]);
    }
    Scope all(f_.scope(), original, facts);
    GraphBatcher inner(row, all, table_);
    for (int at = 0; at < body.input_size(); ++at) inner.define_input(body.input(at).name(), inputs[at]);
    inner.add_nodes(original, count_);
    for (int at = 0; at < body.output_size(); ++at) {
      const std::string name = body.output(at).name();
      const Rows rows = inner.rows_of(name);
      const RowLayout layout = outputs[at].emplace(outputs[at].value_or(rows.layout));
      if (layout.is_shared() && !rows.is_shared()) fail("when it stops may differ from row to row");
      if (layout.is_shared()) continue;
      const Value value = inner.batch().laid_out({rows.value, rows.layout, inner.shape_of(name)}, layout);
      const Value result = inner.f_.op("Identity", {inner.f_.value(inner.f_.name_of(value))});
      *body.mutable_output(at) = declare(result.name, fact_of_all(row.fact(name), layout, count));
    }
    *body.mutable_node() = inner.f_.take_patch().nodes;
    body.clear_value_info();
  }

  RowsList results_of(const NodeProto& node, const NodeProto& changed, const Values& inputs,
                      const std::vector<RowLayout>& layouts) {
    RowsList results;
    for (const Value& value : f_.copy(changed, inputs)) {
      const RowLayout layout = value ? layouts.at(results.size()) : RowLayout();
      const std::string& name = node.output(static_cast<int>(results.size()));
      results.push_back({value, layout, layout.is_shared() ? Sizes() : shape_of(name)});
    }
    return results;
  }

  RowsList batch_branches(const NodeProto& node) {
    std::vector<RowLayout> layouts(node.output_size());
    for (const GraphProto* branch : subgraphs(node)) {
      if (branch->output_size() != node.output_size() || branch->input_size() > 0) fail("a branch does not fit it");
      NameSet differing;
      add_dependents(*branch, table_, differing);
      for (int at = 0; at < node.output_size(); ++at) {
        if (differing.contains(branch->output(at).name())) layouts[at] = likely_layout(shape_of(node.output(at)));
      }
    }
    NodeProto changed = node;
    for (size_t at = 0; at < subgraphs(node).size(); ++at) {
      std::vector<std::optional<RowLayout>> outputs(layouts.begin(), layouts.end());
      batch_subgraph(node, *subgraphs(node)[at], *subgraphs(changed)[at], {}, outputs);
    }
    return results_of(node, changed, {f_.value(node.input(0))}, layouts);
  }

  /// The inputs of the body that may differ between the rows. A state that starts shared may get there in a step.
  NameSet differing_inputs(const GraphProto& body, const RowsList& operands, int first_state, int end_of_states) {
    NameSet differing;
    for (int at = 0; at < body.input_size(); ++at) {
      if (!operands[at].is_shared()) differing.insert(body.input(at).name());
    }
    for (size_t known = std::string::npos; std::exchange(known, differing.size()) != differing.size();) {
      add_dependents(body, table_, differing);
      for (int at = first_state; at < end_of_states; ++at) {
        if (differing.contains(body.output(at - (first_state / 2)).name())) differing.insert(body.input(at).name());
      }
    }
    return differing;
  }

  /// Turns the layouts of one step's results into those of all steps, and returns the axes that the steps go on.
  Ints stack_steps(const NodeProto& node, int states, std::vector<RowLayout>& layouts) {
    Ints axes;
    for (int at = states; at < node.output_size(); ++at) {
      RowLayout& layout = layouts[at];
      int64_t& axis = axes.emplace_back(listed_int(node, "scan_output_axes", at - states));
      if (layout.is_shared()) continue;
      axis = checked_axis(axis, std::ssize(shape_of(node.output(at))));
      if (layout.axis >= axis) {
        ++layout.axis;
      } else if (!layout.is_folded()) {
        ++axis;
      }
    }
    return axes;
  }

  /// Batches a Scan or a Loop. A Loop has two inputs before its states, and its body returns one value before them.
  OrDeclined<RowsList> batch_steps(const NodeProto& node, const RowsList& operands) {
    const bool is_loop = is_op(node, "Loop");
    const GraphProto& body = graph_attribute(node, "body");
    const int first_state = is_loop ? 2 : 0;
    const int first_result = is_loop ? 1 : 0;
    const int64_t scanned = int_attribute(node, "num_scan_inputs", 0);
    if (scanned < 0 || first_state + scanned > node.input_size() || body.input_size() != node.input_size() ||
        body.output_size() != node.output_size() + first_result ||
        node.output_size() < node.input_size() - first_state - scanned) {
      return decline("its body does not fit its inputs and outputs");
    }
    if (is_loop && !(operands[0].is_shared() && operands[1].is_shared())) {
      return decline("its number of steps may differ from row to row");
    }
    const int end_of_states = node.input_size() - static_cast<int>(scanned);
    const NameSet differing = differing_inputs(body, operands, first_state, end_of_states);

    Values inputs;
    Ints input_axes;
    std::vector<RowLayout> layouts(node.input_size());
    std::vector<std::optional<RowLayout>> returned(body.output_size());
    if (is_loop) returned[0] = RowLayout();
    for (int at = 0; at < node.input_size(); ++at) {
      const Rows& rows = operands[at];
      RowLayout whole = rows.layout;
      if (at >= end_of_states) {
        int64_t& axis = input_axes.emplace_back(listed_int(node, "scan_input_axes", at - end_of_states));
        if (!rows.is_shared()) {
          axis = checked_axis(axis, rows.rank());
          std::tie(whole, layouts[at]) = layouts_to_scan(rows, axis);
        }
      } else if (at >= first_state) {
        const bool comes_to_differ = rows.is_shared() && differing.contains(body.input(at).name());
        if (comes_to_differ) whole = likely_layout(shape_of(node.input(at)));
        returned[at - first_state + first_result] = layouts[at] = whole;
      }
      inputs.push_back(whole.is_shared() ? rows.value : batch().laid_out(rows, whole));
    }

    NodeProto changed = node;
    batch_subgraph(node, body, *subgraphs(changed).at(0), layouts, returned);

    std::vector<RowLayout> results;
    for (const auto& layout : returned | std::views::drop(first_result)) {
      results.push_back(layout.value_or(RowLayout()));
    }
    const Ints output_axes = stack_steps(node, end_of_states - first_state, results);
    for (const auto& [name, axes] : {std::pair("scan_input_axes", input_axes), {"scan_output_axes", output_axes}}) {
      if (find_attribute(node, name) != nullptr) set_attribute(changed, ints_attr(name, axes));
    }
    return results_of(node, changed, inputs, results);
  }

  Scope& row_;
  NodeFactory f_;
  RowsByName& table_;
  Value count_;
};

void declare_rows(ValueInfoProto& output, const Rows& rows, RowLayout layout, const std::string& dim_name) {
  auto& dims = *mutable_shape(output).mutable_dim();
  if (dims.size() != rows.rank()) dims = declare("", {Type::float32, rows.shape}).type().tensor_type().shape().dim();
  const auto axis = static_cast<int>(layout.axis);
  if (!layout.is_folded()) {
    dims.Add();
    std::rotate(dims.pointer_begin() + axis, dims.pointer_end() - 1, dims.pointer_end());
  }
  dims[axis].Clear();
  if (!layout.is_folded() || rows.shape[axis] == 1) dims[axis].set_dim_param(dim_name);
}

}  // namespace

std::map<std::string, OutputRows> batch_model(Editor& editor, const std::map<std::string, int64_t>& axes,
                                              const std::string& dim_name, const ChooseLayout& choose) {
  GraphProto& graph = editor.graph();
  editor.names().make_unique(graph);
  Scope row(editor, kTrustOnlyFixedSizes);
  for (ValueInfoProto& input : *graph.mutable_input()) {
    const auto axis = axes.find(input.name());
    if (axis != axes.end()) mutable_shape(input).mutable_dim(static_cast<int>(axis->second))->set_dim_param(dim_name);
  }
  Scope all(editor);
  RowsByName table;
  GraphBatcher batcher(row, all, table);
  NodeFactory& f = batcher.f();
  for (const auto& [input, axis] : axes) batcher.define_input(input, RowLayout::folded(axis));
  batcher.add_nodes(graph, f.size(f.value(axes.begin()->first), axes.begin()->second));

  std::map<std::string, OutputRows> outputs;
  for (ValueInfoProto& output : *graph.mutable_output()) {
    const Rows rows = batcher.rows_of(output.name());
    const bool keeps_layout = rows.is_shared() || axes.contains(output.name());
    const RowLayout layout = keeps_layout ? rows.layout : choose(output.name(), rows);
    const bool is_new = outputs.emplace(output.name(), OutputRows{layout, rows.rank()}).second;
    if (!rows.is_shared()) declare_rows(output, rows, layout, dim_name);
    if (is_new && !keeps_layout) f.bind(batcher.batch().laid_out(rows, layout), output.name());
  }
  *graph.mutable_node() = f.take_patch().nodes;
  graph.clear_value_info();
  return outputs;
}

}  // namespace onnx_rewrite
