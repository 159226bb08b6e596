#include "src/emit/native/emit_native.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/factory/take.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "src/emit/native/operands.hpp"
#include "src/emit/native/prepare.hpp"
#include "src/emit/native/readers.hpp"
#include "src/target/safe_operators.hpp"

namespace scanify::native {
namespace {

/// Makes the Scan's results from those of its cells' nodes.
class ResultWriter {
 public:
  ResultWriter(const FoundCells& found, const std::vector<NodeProto>& nodes, Size steps, NodeFactory& f)
      : found_(found), nodes_(nodes), steps_(std::move(steps)), f_(f) {}

  Value last_state(const Layout& layout) {
    Values parts;
    for (const CellState& source : layout.parts) {
      parts.push_back(laid_out(last(source), {{}, {kBatch}, {kColumns}}, directions_of(layout)));
    }
    return f_.concat(parts, layout.parts_axis.value_or(0));
  }

  Value all_steps(const Layout& layout, const Scan::ScannedTensor& output) {
    std::vector<int> directions = directions_of(layout);
    const int64_t time_axis = checked_axis(output.axis, std::ssize(directions) + 1);
    directions.insert(directions.begin() + time_axis, kTime);
    Values parts;
    for (const CellState& source : layout.parts) {
      const Part::Axis time{.direction = kTime,
                            .is_reversed = found_.cells[source.cell].is_backward != output.backward};
      parts.push_back(laid_out(steps(source), {time, {}, {kBatch}, {kColumns}}, directions));
    }
    const int64_t axis = layout.parts_axis.value_or(0);
    return f_.concat(parts, axis + (axis >= time_axis ? 1 : 0));
  }

 private:
  /// No part runs in `kInner`, so it stands for the axes of size 1.
  static std::vector<int> directions_of(const Layout& layout) {
    std::vector<int> directions;
    for (const Part::Axis& axis : layout.first.axes) {
      directions.push_back(axis.direction == Part::kOnePlace ? kInner : axis.direction);
    }
    return directions;
  }

  Value laid_out(const Value& value, const std::vector<Part::Axis>& axes, const std::vector<int>& directions) {
    const std::optional<Part> part = part_of(value.name, axes, f_.scope());
    if (!part) throw InternalError(fmt::format("the rank of {} is unknown", quote(value.name)));
    return take(*part, directions, f_);
  }

  /// [1, N, H]. For a row of no steps the operator gives zeros, and a Loop what it started with.
  Value last(const CellState& source) {
    const NodeProto& node = nodes_[source.cell];
    Value state = f_.value(node.output(kFirstStateOutput + static_cast<int>(source.state)));
    const Value lengths = f_.value(input_of(node, kLengthsInput));
    const bool may_have_none = lengths || steps_.if_known().value_or(0) == 0;
    if (!may_have_none || !source.start || is_zeros(source.start->name, f_.scope())) return state;
    const Value counts = lengths ? f_.unsqueeze(lengths, {1}) : f_.size(f_.value(node.input(0)), 0);
    const Value has_steps = f_.cast(counts, Type::boolean);
    return for_onnxruntime::where(has_steps, state, take(*source.start, {kBatch, kColumns}, f_), f_);
  }

  /// [T, 1, N, H]. For padding the operator gives zeros. Backward, the padding comes before the first step.
  Value steps(const CellState& source) {
    const FoundCell& cell = found_.cells[source.cell];
    Value y = f_.value(nodes_[source.cell].output(0));
    if (!cell.mask || !source.start) return y;
    const Value repeated = cell.is_backward ? take(*source.start, {kBatch, kColumns}, f_) : last(source);
    return for_onnxruntime::where(is_real_step(cell, {kTime, kInner, kBatch, kColumns}, f_), y, repeated, f_);
  }

  const FoundCells& found_;
  const std::vector<NodeProto>& nodes_;
  Size steps_;
  NodeFactory& f_;
};

std::vector<std::set<int>> outputs_read_of_each_cell(const Scan& scan, const FoundCells& found) {
  std::vector<std::set<int>> read(found.cells.size());
  for (size_t at = 0; at < scan.states.size(); ++at) {
    for (const CellState& source : found.states[at].parts) {
      if (!scan.states[at].last.empty()) read[source.cell].insert(kFirstStateOutput + static_cast<int>(source.state));
    }
  }
  for (const Layout& output : found.outputs) {
    for (const CellState& source : output.parts) {
      read[source.cell].insert(0);
      if (source.start && found.cells[source.cell].mask) read[source.cell].insert(kFirstStateOutput);
    }
  }
  return read;
}

}  // namespace

OrDeclined<std::string> emit_native(Scan scan, Graph& graph, const WhyNot& why_not, NodeFactory& factory) {
  decompose_inner_layers(scan, factory);
  hoist_pointwise_nodes(scan, factory);
  Formulas formulas(scan, factory);
  OrDeclined<FoundCells> found = find_cells(scan, formulas);
  if (!found) return found.declined();
  // The importer of a layer has masked its output.
  for (size_t at = 0; at < scan.outputs.size() && scan.is_not_padding.empty(); ++at) {
    const Layout& layout = found->outputs[at];
    if (std::ranges::any_of(layout.parts, &CellState::computes_padding) &&
        !is_read_only_through_mask(scan.outputs[at], layout, found->cells, graph)) {
      return decline("its output {} has values for the steps that it masks", quote(scan.outputs[at].whole));
    }
  }
  const std::vector<std::set<int>> read = outputs_read_of_each_cell(scan, *found);
  std::vector<NodeProto> nodes;
  for (FoundCell& cell : found->cells) {
    cell.layer.direction = cell.is_backward ? "reverse" : "forward";
    NodeProto node = layer_node(cell.layer, operands_of(cell, formulas, factory), factory);
    if (const Obstacle obstacle = obstacle_to(node, read[nodes.size()], why_not, factory)) return *obstacle;
    nodes.push_back(std::move(node));
  }
  for (const NodeProto& node : nodes) factory.add(node);

  ResultWriter results(*found, nodes, scan.steps, factory);
  for (size_t at = 0; at < scan.states.size(); ++at) {
    if (!scan.states[at].last.empty()) factory.bind(results.last_state(found->states[at]), scan.states[at].last);
  }
  for (size_t at = 0; at < scan.outputs.size(); ++at) {
    factory.bind(results.all_steps(found->outputs[at], scan.outputs[at]), scan.outputs[at].whole);
  }
  return std::string(nodes[0].op_type());
}

}  // namespace scanify::native
