#include "onnx_rewrite/graph/operators.hpp"

#include <algorithm>
#include <unordered_map>

#include "onnx_rewrite/graph/walk.hpp"
#include "onnx_rewrite/model.hpp"

namespace onnx_rewrite {
namespace {

std::unordered_map<std::string_view, OperatorTraits> operator_table() {
  std::unordered_map<std::string_view, OperatorTraits> table;
  const auto add = [&](OperatorTraits traits, std::initializer_list<std::string_view> op_types) {
    for (const std::string_view op_type : op_types) table.emplace(op_type, traits);
  };
  using enum Elements;
  using enum Axes;
  constexpr bool kMayDoNothing = true;
  add({same, aligned, kMayDoNothing}, {"Identity"});
  add({same, separate}, {"Squeeze", "Unsqueeze"});
  add({same, regrouped, kMayDoNothing}, {"Flatten", "Reshape"});
  add({converted, aligned, kMayDoNothing}, {"Cast", "CastLike"});
  add({moved, aligned, kMayDoNothing}, {"Expand", "Tile"});
  add({moved, separate, kMayDoNothing}, {"Slice", "Transpose"});
  add({moved, separate}, {"Gather", "Split"});
  add({joined, aligned, kMayDoNothing}, {"Concat"});
  add({computed, aligned, kMayDoNothing}, {"Pad"});
  add({pointwise, aligned, kMayDoNothing}, {"Add", "Clip", "Div", "Mul", "Relu", "Sub", "Where"});
  add({pointwise, aligned}, {"Abs",         "And",         "Ceil",
                             "Cos",         "Elu",         "Equal",
                             "Erf",         "Exp",         "Floor",
                             "Gelu",        "Greater",     "GreaterOrEqual",
                             "HardSigmoid", "HardSwish",   "LeakyRelu",
                             "Less",        "LessOrEqual", "Log",
                             "Max",         "Mean",        "Min",
                             "Mod",         "Neg",         "Not",
                             "Or",          "PRelu",       "Pow",
                             "Reciprocal",  "Round",       "Selu",
                             "Sigmoid",     "Sign",        "Sin",
                             "Softplus",    "Softsign",    "Sqrt",
                             "Sum",         "Tanh",        "ThresholdedRelu",
                             "Xor"});
  add({pointwise, aligned}, {"Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Sinh", "Tan"});
  add({pointwise, aligned}, {"BitShift", "BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor"});
  add({pointwise, aligned}, {"Celu", "IsInf", "IsNaN", "Mish", "Shrink", "Swish"});
  add({random, aligned, kMayDoNothing}, {"Dropout"});
  add({random, aligned}, {"Bernoulli", "RandomNormalLike", "RandomUniformLike"});
  add({random}, {"Multinomial", "RandomNormal", "RandomUniform"});
  return table;
}

}  // namespace

OperatorTraits traits_of(const NodeProto& node) {
  static const auto table = operator_table();
  const auto found = table.find(node.op_type());
  return found != table.end() && is_standard_domain(node.domain()) ? found->second : OperatorTraits();
}

bool keeps_elements_in_order(const NodeProto& node) {
  return only_reshapes(node) || traits_of(node).elements == Elements::converted;
}

bool is_repeatable(const NodeProto& node) {
  const auto may_vary = [](const NodeProto& each) {
    return !is_standard_domain(each.domain()) || traits_of(each).elements == Elements::random;
  };
  const auto may_vary_inside = [&](const GraphProto* graph) { return any_node(graph->node(), may_vary); };
  return !may_vary(node) && std::ranges::none_of(subgraphs(node), may_vary_inside);
}

bool only_moves_elements(const NodeProto& node) {
  return keeps_elements_in_order(node) || traits_of(node).elements == Elements::moved;
}

}  // namespace onnx_rewrite
