#include <algorithm>

#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/operators/slice.hpp"
#include "onnx_rewrite/passes/simplify/no_ops.hpp"
#include "onnx_rewrite/passes/simplify/rules.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {
namespace {

bool is_filled_with(const std::string& name, double number, Scope& scope) {
  const std::optional<Tensor> stored = scope.stored(name);
  return stored && scope.editor().reserve_folding_bytes(stored->byte_size()) &&
         std::ranges::all_of(to_reals(*stored), [&](double value) { return value == number; });
}

bool pads_nothing(const NodeProto& node, Scope& scope) {
  const std::optional<Ints> pads = ints_attribute(node, "pads");
  return pads ? *pads == Ints(pads->size(), 0) : is_filled_with(input_of(node, 1), 0, scope);
}

bool slices_forward(const NodeProto& node, Scope& scope) {
  const std::vector<AxisSlice> slices = read_slice(node, scope);
  return !slices.empty() &&
         std::ranges::all_of(slices, [](const AxisSlice& slice) { return slice.step.if_known() > 0; });
}

bool sums_up_one_place(const NodeProto& node, Scope& scope) {
  const Size axis = is_op(node, "CumSum") ? scope.fact(input_of(node, 1)).only_element() : kUnknown;
  return is_known(axis) && scope.fact(node.input(0)).dim(axis.number()) == 1 &&
         int_attribute(node, "exclusive", 0) == 0;
}

/// The operand that the result equals if it has the same shape. It is empty if there is none.
std::string operand_passed_through(const NodeProto& node, Scope& scope) {
  const std::string& first = input_of(node, 0);
  const std::string& second = input_of(node, 1);
  if (is_any_op(node, {"Add", "Div", "Mul", "Sub"})) {
    const double neutral = is_any_op(node, {"Add", "Sub"}) ? 0 : 1;
    if (is_filled_with(second, neutral, scope)) return first;
    return is_any_op(node, {"Add", "Mul"}) && is_filled_with(first, neutral, scope) ? second : "";
  }
  if (is_op(node, "Where")) {
    if (is_filled_with(first, 1, scope)) return second;
    return is_filled_with(first, 0, scope) ? input_of(node, 2) : "";
  }
  if (sums_up_one_place(node, scope)) return first;
  // ONNX Runtime crashes on a float16 default that goes straight into a Cast.
  if (scope.is_overridable(first) && scope.fact(first).type == Type::float16) return "";
  const bool keeps_order = is_any_op(node, {"Expand", "Split", "Tile"}) || changes_only_the_shape(node, scope) ||
                           slices_forward(node, scope);
  return keeps_order && node.output_size() == 1 ? first : "";
}

std::optional<Patch> without_empty_parts(const Site& site) {
  const int64_t axis = int_attribute(site.node, "axis", 0);
  std::vector<std::string> parts(site.node.input().begin(), site.node.input().end());
  const size_t dropped =
      std::erase_if(parts, [&](const std::string& name) { return site.graph.fact(name).dim(axis) == 0; });
  if (parts.empty() || (dropped == 0 && parts.size() > 1)) return std::nullopt;
  return replaced_by(site, [&](NodeFactory& f) {
    Values values;
    for (const std::string& part : parts) values.push_back(f.value(part));
    return f.concat(values, axis);
  });
}

}  // namespace

bool is_a_copy(const NodeProto& node, Graph& graph) {
  if (output_of(node, 0).empty()) return false;
  if (!is_op(node, "Dropout")) return is_op(node, "Identity");
  const std::string& training = input_of(node, 2);
  return !graph.is_read(output_of(node, 1)) && (training.empty() || graph.fact(training).only_element() == 0);
}

std::string unchanged_operand(const NodeProto& node, Graph& graph) {
  const std::string& output = output_of(node, 0);
  if (output.empty() || input_of(node, 0).empty()) return "";
  const bool casts_to_its_type = is_any_op(node, {"Cast", "CastLike"}) && graph.fact(output).type != Type::unknown &&
                                 graph.fact(output).type == graph.fact(node.input(0)).type;
  if (is_a_copy(node, graph) || casts_to_its_type || (is_op(node, "Pad") && pads_nothing(node, graph))) {
    return node.input(0);
  }
  const std::string operand = operand_passed_through(node, graph);
  const bool has_its_shape =
      !operand.empty() && graph.fact(output).shape && graph.fact(output).shape == graph.fact(operand).shape;
  return has_its_shape ? operand : "";
}

std::optional<Patch> remove_no_op(const Site& site) {
  const NodeProto& node = site.node;
  const std::string& output = output_of(node, 0);
  if (output.empty() || (is_op(node, "Identity") && site.graph.is_output(output))) return std::nullopt;
  if (is_op(node, "Concat") && !input_of(node, 0).empty()) return without_empty_parts(site);
  const std::string operand = unchanged_operand(node, site.graph);
  return operand.empty() ? std::nullopt : std::optional(replaced_by_name(site, operand));
}

}  // namespace onnx_rewrite
