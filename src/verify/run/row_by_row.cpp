#include "src/verify/run/row_by_row.hpp"

#include "onnx_rewrite/passes/signature.hpp"

namespace scanify {
namespace {

/// Moves the graph's nodes into a body, which reads one row of each input that has the batch.
GraphProto body_for_one_row(Editor& editor, const BatchOfRows& batch) {
  GraphProto& graph = editor.graph();
  Names& names = editor.names();
  GraphProto body;
  body.set_name("one_row");
  const std::string row = names.fresh("row");
  const std::string goes_on = names.fresh("goes_on");
  *body.add_input() = declare(row, {Type::int64, Sizes()});
  *body.add_input() = declare(goes_on, {Type::boolean, Sizes()});
  *body.add_output() = declare(goes_on, {Type::boolean, Sizes()});

  Scope scope(editor);
  NodeFactory f(scope, "one_row");
  scope.assume(row, {Type::int64, Sizes()});
  Renames renames;
  for (const auto& [input, axis] : batch.inputs) {
    renames[input] =
        f.name_of(f.op("Gather", {f.value(input), f.unsqueeze(f.value(row), {0})}, {int_attr("axis", axis)}));
  }
  for (const ValueInfoProto& output : graph.output()) {
    if (scope.producer(output.name()) != nullptr) renames.emplace(output.name(), names.fresh(output.name()));
  }
  *body.mutable_node() = f.take_patch().nodes;
  for (NodeProto node : graph.node()) {
    node.set_name(label_of(node));
    rename_values(node, renames);
    *body.add_node() = std::move(node);
  }
  for (const ValueInfoProto& output : graph.output()) {
    *body.add_node() = make_node("Identity", {renamed(output.name(), renames)}, names.fresh("of_one_row"));
    *body.add_output() = declare(body.node().rbegin()->output(0), {declared_fact(output).type});
  }
  return body;
}

Value joined_rows(const Value& stacked, const OutputRows& rows, NodeFactory& f) {
  if (rows.layout.is_shared()) return f.gather(stacked, f.number(Type::int64, 0), 0);
  const Value moved = f.move_axis(stacked, rows.rank + 1, 0, rows.layout.axis);
  return rows.layout.is_folded() ? f.squeeze(moved, rows.layout.axis + 1) : moved;
}

}  // namespace

Model row_by_row(Model model, const BatchOfRows& batch) {
  raise_to_ir_4(model.proto);
  Editor editor(model);
  GraphProto& graph = editor.graph();
  editor.names().make_unique(graph);
  const GraphProto body = body_for_one_row(editor, batch);
  graph.clear_node();
  graph.clear_value_info();
  for (ValueInfoProto& input : *graph.mutable_input()) {
    const auto axis = batch.inputs.find(input.name());
    if (axis == batch.inputs.end()) continue;
    mutable_shape(input).mutable_dim(static_cast<int>(axis->second))->set_dim_param(batch.dim_name);
  }

  Scope scope(editor);
  NodeFactory f(scope, "rows");
  const Value count = f.squeeze(f.size(f.value(batch.inputs.begin()->first), batch.inputs.begin()->second), 0);
  const Values stacked =
      f.op("Loop", {count, f.number(Type::boolean, 1)}, {graph_attr("body", body)}, graph.output_size());
  NameSet done;
  for (int at = 0; at < graph.output_size(); ++at) {
    ValueInfoProto& output = *graph.mutable_output(at);
    output.mutable_type()->mutable_tensor_type()->clear_shape();
    if (scope.defines(output.name()) || !done.insert(output.name()).second) continue;
    f.bind(joined_rows(stacked[at], batch.outputs.at(output.name()), f), output.name());
  }
  *graph.mutable_node() = f.take_patch().nodes;
  editor.finish();
  return model;
}

}  // namespace scanify
