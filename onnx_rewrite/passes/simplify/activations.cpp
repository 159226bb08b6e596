#include <algorithm>
#include <cmath>

#include "onnx_rewrite/analysis/node_view.hpp"
#include "onnx_rewrite/passes/simplify/rules.hpp"

namespace onnx_rewrite {
namespace {

/// The operand's only number, if it is stored and changes nothing in the shape of the first operand.
std::optional<double> only_number(const NodeView& op, int operand) {
  const std::optional<Tensor> stored = op.scope.stored(input_of(op.node, operand));
  if (!stored || stored->size() != 1 || stored->rank() > op.input(0).rank()) return std::nullopt;
  return to_reals(*stored)[0];
}

/// Runtimes look for the Pow when they fuse a normalization.
bool is_part_of_a_normalization(const NodeProto& square, Graph& graph) {
  const NodeProto* node = &square;
  for (const char* op_type : {"ReduceMean", "Add", "Sqrt"}) {
    const std::vector<const NodeProto*> readers = graph.consumers(output_of(*node, 0));
    if (readers.size() != 1 || !is_op(*readers[0], op_type)) return false;
    node = readers[0];
  }
  return true;
}

/// The slope in `Where(x > 0, x, slope * x)`. It is empty if the node is anything else.
std::string slope_of_where(const NodeView& op, Graph& graph) {
  const std::string& x = input_of(op.node, 1);
  const NodeProto* test = producer_read_once(input_of(op.node, 0), "Greater", graph);
  const NodeProto* scaled = producer_read_once(input_of(op.node, 2), "Mul", graph);
  if (test == nullptr || scaled == nullptr || input_of(*test, 0) != x || only_number({*test, graph}, 1) != 0) return "";
  const int place = input_of(*scaled, 0) == x ? 0 : 1;
  const std::string& slope = input_of(*scaled, 1 - place);
  const std::optional<Tensor> stored = graph.stored(slope);
  const bool keeps_its_shape = op.result().shape && op.result().shape == op.input(1).shape;
  return input_of(*scaled, place) == x && keeps_its_shape && stored && all_finite(*stored) ? slope : "";
}

}  // namespace

std::optional<Patch> as_cheaper_activation(const Site& site) {
  const NodeView op{site.node, site.graph};
  if (!is_any_op(op.node, {"Pow", "PRelu", "Where"}) || op.result().type != Type::float32) return std::nullopt;
  NodeFactory f(site.graph, label_of(op.node));
  const Value x = f.value(input_of(op.node, is_op(op.node, "Where") ? 1 : 0));
  if (is_op(op.node, "Where")) {
    const std::string slope = slope_of_where(op, site.graph);
    return slope.empty() ? std::nullopt : std::optional(replacing(site, {f.op("PRelu", {x, f.value(slope)})}, f));
  }
  const std::optional<double> number = only_number(op, 1);
  if (!number || !std::isfinite(*number)) return std::nullopt;
  if (is_op(op.node, "PRelu")) {
    return replacing(site, {f.op("LeakyRelu", {x}, {float_attr("alpha", static_cast<float>(*number))})}, f);
  }
  if (*number != 2 || is_part_of_a_normalization(op.node, site.graph)) return std::nullopt;
  return replacing(site, {x * x}, f);
}

}  // namespace onnx_rewrite
