#include "src/fixed/operands.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/node_view.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "src/fixed/format.hpp"

namespace scanify::fixed {
namespace {

bool moves_its_first_operand(const NodeProto& node, Scope& scope) {
  if (is_op(node, "Pad")) return input_of(node, 2).empty() || number_in(node.input(2), scope) == 0;
  return only_moves_elements(node) || is_any_op(node, {"DepthToSpace", "GatherElements", "GatherND", "GlobalMaxPool",
                                                       "MaxPool", "ReduceMax", "ReduceMin", "SpaceToDepth"});
}

/// Gives the layout of the weights, and the axis of their scales.
std::optional<std::pair<Shape, int64_t>> layout_of(const NodeProto& node, const Tensor& weights) {
  const Shape& shape = weights.shape();
  if (is_op(node, "Gemm") && int_attribute(node, "transB", 0) != 0) return {{{1, 1, shape[0], shape[1]}, 0}};
  if (is_any_op(node, {"Gemm", "MatMul"})) {
    return {{{1, weights.size() / shape.back(), shape.back(), 1}, weights.rank() - 1}};
  }
  const int64_t groups = int_attribute(node, "group", 1);
  if (groups < 1 || shape[0] % groups != 0) return std::nullopt;
  if (is_op(node, "Conv")) return {{{groups, 1, shape[0] / groups, weights.size() / shape[0]}, 0}};
  const bool is_depthwise = shape[0] == groups && shape[1] == 1;
  return {{{groups, shape[0] / groups, shape[1], weights.size() / shape[0] / shape[1]}, is_depthwise ? 0 : 1}};
}

}  // namespace

bool holds_a_mask(const std::string& name, Scope& scope) {
  const std::optional<Tensor> constant = scope.constant(name);
  return constant && is_floating(constant->type()) && Range::of(*constant).magnitude() >= kLeastMask;
}

bool is_activation(const std::string& name, Scope& scope) {
  return !name.empty() && is_floating(scope.fact(name).type) && !scope.constant(name);
}

std::vector<std::string> moved_operands(const NodeProto& node, Scope& scope) {
  if (!is_floating(scope.fact(input_of(node, is_op(node, "Where") ? 1 : 0)).type) ||
      !is_floating(scope.fact(output_of(node, 0)).type)) {
    return {};
  }
  if (is_op(node, "Concat")) return {node.input().begin(), node.input().end()};
  if (is_any_op(node, {"ScatterElements", "ScatterND"}) && string_attribute(node, "reduction", "none") == "none") {
    return {node.input(0), input_of(node, 2)};
  }
  if (is_any_op(node, {"Max", "Min", "Where"})) {
    const std::vector<std::string> choices(node.input().begin() + (is_op(node, "Where") ? 1 : 0), node.input().end());
    // A mask would take all the range from the values that it lets through.
    if (std::ranges::none_of(choices, [&](const std::string& name) { return holds_a_mask(name, scope); })) {
      return choices;
    }
  }
  return moves_its_first_operand(node, scope) ? std::vector{node.input(0)} : std::vector<std::string>();
}

bool is_setting(const NodeProto& node, int operand) {
  return operand > 0 && is_any_op(node, {"Clip", "DequantizeLinear", "Dropout", "Pad", "Pow", "Resize"});
}

const std::string& divisor_of(const NodeProto& node, Scope& scope) {
  static const std::string none;
  if (is_op(node, "Div")) return input_of(node, 1);
  const bool is_a_negative_power = is_op(node, "Pow") && number_in(input_of(node, 1), scope).value_or(0) < 0;
  return is_a_negative_power || is_any_op(node, {"Log", "Reciprocal"}) ? input_of(node, 0) : none;
}

bool keeps_a_divisor_from_zero(const NodeProto& node, Graph& graph) {
  const std::string& result = output_of(node, 0);
  const auto is_positive = [&](const std::string& name) { return number_in(name, graph).value_or(0) > 0; };
  const auto divides_by_it = [&](const NodeProto* reader) { return divisor_of(*reader, graph) == result; };
  return is_any_op(node, {"Add", "Max"}) && std::ranges::any_of(node.input(), is_positive) &&
         !graph.is_output(result) && std::ranges::all_of(graph.consumers(result), divides_by_it);
}

std::optional<Product> read_product(const NodeProto& node, Scope& scope) {
  if (!is_any_op(node, {"Conv", "ConvTranspose", "Gemm", "MatMul"})) return std::nullopt;
  const NodeView op{node, scope};
  const std::optional<Tensor> weights = op.constant(1);
  if (!weights || weights->rank() < 2 || weights->size() == 0 || !is_activation(node.input(0), scope)) {
    return std::nullopt;
  }
  const auto layout = layout_of(node, *weights);
  if (!layout) return std::nullopt;
  Product product{*weights, fmt::format("{} {} {}", node.input(1), node.op_type(), layout->first), layout->first,
                  layout->second};
  const int64_t channels = product.groups() * product.outputs();
  const std::optional<Tensor> bias = op.constant(2);
  if (bias && bias->size() == channels && (bias->rank() == 0 || bias->shape().back() == channels)) {
    product.bias = bias->reshaped({channels});
  }
  return product;
}

}  // namespace scanify::fixed
