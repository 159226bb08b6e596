// Comparisons, truth values, and the operators that choose by them.

#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/decompositions/decomposition.hpp"

namespace onnx_rewrite {
namespace {

Values comparison_mirrored(const Operation& op) {
  return {op.f.op(is_op(op.node, "Less") ? "Greater" : "Less", {op[1], op[0]})};
}

Values comparison_or_equal(const Operation& op) {
  const Values larger_first = is_op(op.node, "GreaterOrEqual") ? Values{op[0], op[1]} : Values{op[1], op[0]};
  const bool may_be_nan = op.is_floating() || op.input(0).type == Type::unknown;
  if (!may_be_nan) return {op.f.op("Not", {op.f.op("Less", larger_first)})};
  return {op.f.op("Or", {op.f.op("Greater", larger_first), op.f.op("Equal", larger_first)})};
}

Values comparison_without_equal(const Operation& op) {
  NodeFactory& f = op.f;
  const Value has_nan = f.op("Or", {f.op("IsNaN", {op[0]}), f.op("IsNaN", {op[1]})});
  return {
      f.op("Not", {f.op("Or", {f.op(is_op(op.node, "GreaterOrEqual") ? "Less" : "Greater", op.operands()), has_nan})})};
}

/// Counts the operands that are true.
Values logic_by_counting(const Operation& op) {
  NodeFactory& f = op.f;
  Value count;
  for (const Value& operand : op.operands()) count = count + f.cast(operand, Type::float32);
  const Value threshold = f.number(Type::float32, is_op(op.node, "And") ? 1.5 : 0.5);
  return {f.op(is_op(op.node, "Not") ? "Less" : "Greater", {count, threshold})};
}

/// This serves a runtime that moves only numbers.
Values booleans_moved_as_numbers(const Operation& op) {
  if (op.input(0).type != Type::boolean) return {};
  NodeFactory& f = op.f;
  Values operands = op.operands();
  for (Value& operand : operands) {
    if (operand && f.fact(operand).type == Type::boolean) operand = f.cast(operand, Type::float32);
  }
  Values results = f.op(op.node.op_type(), operands, {op.node.attribute().begin(), op.node.attribute().end()},
                        op.node.output_size());
  for (Value& result : results) result = f.op("Greater", {result, f.number(Type::float32, 0.5)});
  return results;
}

/// An index is hot at its own class, or at that class counted from the end.
Values one_hot_by_comparing(const Operation& op) {
  const std::optional<Tensor> depth = op.constant(1);
  const std::optional<Tensor> values = op.constant(2);
  if (!depth || depth->size() != 1 || !values || values->size() != 2 || op.input(0).rank() < 0) return {};
  const int64_t classes = to_ints(cast(*depth, Type::int64))[0];
  if (classes < 1 || classes > kMaxFilledElements) return {};

  NodeFactory& f = op.f;
  const int64_t rank = op.input(0).rank() + 1;
  const int64_t axis = checked_axis(int_attribute(op.node, "axis", -1), rank);
  const Value indices = f.unsqueeze(op.input(0).type == Type::int64 ? op[0] : f.cast(op[0], Type::int64), {axis});
  const auto equals_classes_from = [&](int64_t first) {
    Ints numbers = first_numbers(classes);
    for (int64_t& number : numbers) number += first;
    Shape shape(rank - axis, 1);
    shape[0] = classes;
    return f.op("Equal", {indices, f.constant(int_tensor(numbers, shape), "classes")});
  };
  const Value is_hot = f.op("Or", {equals_classes_from(0), equals_classes_from(-classes)});
  if (to_reals(*values) == std::vector<double>{0, 1}) return {f.cast(is_hot, values->type())};
  const auto value = [&](int64_t at) { return f.constant(values->slice(0, at, 1), at == 0 ? "off" : "on"); };
  return {f.op("Where", {is_hot, value(1), value(0)})};
}

}  // namespace

Decompositions logic_decompositions() {
  return {{{"Greater", "Less"}, comparison_mirrored},
          {{"GreaterOrEqual", "LessOrEqual"}, comparison_or_equal},
          {{"GreaterOrEqual", "LessOrEqual"}, comparison_without_equal},
          {{"And", "Not", "Or"}, logic_by_counting},
          {{"Concat", "Expand", "Gather", "Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"},
           booleans_moved_as_numbers},
          {{"OneHot"}, one_hot_by_comparing}};
}

}  // namespace onnx_rewrite
