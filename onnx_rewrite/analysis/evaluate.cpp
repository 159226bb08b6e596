#include "onnx_rewrite/analysis/evaluate.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "onnx_rewrite/analysis/convolution.hpp"
#include "onnx_rewrite/analysis/folding.hpp"

namespace onnx_rewrite {
namespace {

using Number = long double;
using Numbers = std::vector<Number>;
static_assert(std::numeric_limits<Number>::digits >= 63, "it must hold every int64 and every double");

constexpr int64_t kMaxMultiplications = int64_t{1} << 28;

template <class To, class From>
std::vector<To> each_as(const std::vector<From>& values) {
  return {values.begin(), values.end()};
}

Numbers elements_of(const Tensor& tensor) {
  if (tensor.type() == Type::uint64) fail("it may not fit");
  Numbers all = is_floating(tensor.type()) ? each_as<Number>(to_reals(tensor)) : each_as<Number>(to_ints(tensor));
  if (std::ranges::any_of(all, [](Number x) { return std::isnan(x); })) fail("runtimes treat NaN in different ways");
  return all;
}

/// Integers are rounded towards zero.
Tensor tensor_of(Type type, const Numbers& values, const Shape& shape) {
  if (is_floating(type)) {
    Tensor result = real_tensor(type, each_as<double>(values), shape);
    if (bits_of(type) == 16 && elements_of(result) != values) fail("a runtime may keep more digits between two nodes");
    return result;
  }
  if (!std::ranges::all_of(values, [](Number x) { return -0x1p63L <= x && x < 0x1p63L; })) fail("it overflows");
  const Ints whole = each_as<int64_t>(values);
  Tensor result = cast(int_tensor(whole, shape), type);
  if (to_ints(result) != whole) fail("it overflows");
  return result;
}

Number as_number(bool truth) { return truth ? 1 : 0; }

struct Formula {
  int operands;
  Number (*compute)(const Number* x);
  bool is_boolean = false;
};

const std::map<std::string, Formula>& formulas() {
  using X = const Number*;
  static const std::map<std::string, Formula> all = {
      {"Abs", {1, [](X x) { return std::abs(x[0]); }}},
      {"Ceil", {1, [](X x) { return std::ceil(x[0]); }}},
      {"Cos", {1, [](X x) { return std::cos(x[0]); }}},
      {"Erf", {1, [](X x) { return std::erf(x[0]); }}},
      {"Exp", {1, [](X x) { return std::exp(x[0]); }}},
      {"Floor", {1, [](X x) { return std::floor(x[0]); }}},
      {"Log", {1, [](X x) { return std::log(x[0]); }}},
      {"Neg", {1, [](X x) { return -x[0]; }}},
      {"Reciprocal", {1, [](X x) { return 1 / x[0]; }}},
      {"Relu", {1, [](X x) { return std::fmax(x[0], 0.0L); }}},
      {"Round", {1, [](X x) { return std::nearbyint(x[0]); }}},
      {"Sigmoid", {1, [](X x) { return 1 / (1 + std::exp(-x[0])); }}},
      {"Sign", {1, [](X x) { return as_number(x[0] > 0) - as_number(x[0] < 0); }}},
      {"Sin", {1, [](X x) { return std::sin(x[0]); }}},
      {"Sqrt", {1, [](X x) { return std::sqrt(x[0]); }}},
      {"Tanh", {1, [](X x) { return std::tanh(x[0]); }}},
      {"Add", {2, [](X x) { return x[0] + x[1]; }}},
      {"Div", {2, [](X x) { return x[0] / x[1]; }}},
      {"Max", {2, [](X x) { return std::fmax(x[0], x[1]); }}},
      {"Min", {2, [](X x) { return std::fmin(x[0], x[1]); }}},
      {"Mod", {2, [](X x) { return x[0] - (x[1] * std::floor(x[0] / x[1])); }}},
      {"Mul", {2, [](X x) { return x[0] * x[1]; }}},
      {"Pow", {2, [](X x) { return std::pow(x[0], x[1]); }}},
      {"Sub", {2, [](X x) { return x[0] - x[1]; }}},
      {"Where", {3, [](X x) { return x[0] != 0 ? x[1] : x[2]; }}},
      {"Not", {1, [](X x) { return as_number(x[0] == 0); }, true}},
      {"And", {2, [](X x) { return as_number(x[0] != 0 && x[1] != 0); }, true}},
      {"Equal", {2, [](X x) { return as_number(x[0] == x[1]); }, true}},
      {"Greater", {2, [](X x) { return as_number(x[0] > x[1]); }, true}},
      {"Less", {2, [](X x) { return as_number(x[0] < x[1]); }, true}},
      {"Or", {2, [](X x) { return as_number(x[0] != 0 || x[1] != 0); }, true}},
      {"Xor", {2, [](X x) { return as_number((x[0] != 0) != (x[1] != 0)); }, true}}};
  return all;
}

Tensors by_formula(const ConstantNode& op) {
  Formula formula = formulas().at(op.node.op_type());
  if (int_attribute(op.node, "fmod", 0) != 0) formula.compute = [](const Number* x) { return std::fmod(x[0], x[1]); };
  Shape shape;
  for (int at = 0; at < formula.operands; ++at) shape = broadcast_shape(shape, op[at].shape());
  if (!op.may_allocate(shape, Type::float64)) return {};
  std::vector<Numbers> operands;
  for (int at = 0; at < formula.operands; ++at) operands.push_back(elements_of(op[at].broadcast(shape)));
  Numbers x(operands.size());
  for (size_t place = 0; place < operands[0].size(); ++place) {
    std::ranges::transform(operands, x.begin(), [&](const Numbers& operand) { return operand[place]; });
    operands[0][place] = formula.compute(x.data());
  }
  const Type type = op[is_op(op.node, "Where") ? 1 : 0].type();
  return {tensor_of(formula.is_boolean ? Type::boolean : type, operands[0], shape)};
}

/// Each of these reductions applies a formula over and over.
const std::map<std::string, std::string>& reductions() {
  static const std::map<std::string, std::string> all = {
      {"ReduceMax", "Max"}, {"ReduceMean", "Add"}, {"ReduceMin", "Min"}, {"ReduceProd", "Mul"}, {"ReduceSum", "Add"}};
  return all;
}

Tensors reduction(const ConstantNode& op) {
  const Tensor data = op[0];
  Ints axes = sorted_axes(op.list("axes", 1).value_or(Ints()), data.rank());
  if (axes.empty() && int_attribute(op.node, "noop_with_empty_axes", 0) == 0) axes = first_numbers(data.rank());
  if (data.size() == 0 || !op.may_allocate(data.shape(), Type::float64)) return {};
  Ints order;
  Shape shape;
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    const bool stays = !std::ranges::binary_search(axes, axis);
    if (stays) order.push_back(axis);
    if (stays || int_attribute(op.node, "keepdims", 1) != 0) shape.push_back(stays ? data.shape()[axis] : 1);
  }
  order.insert(order.end(), axes.begin(), axes.end());
  const Numbers all = elements_of(data.transposed(order));
  const int64_t count = data.size() / required(element_count(shape));
  const auto combine = [&, compute = formulas().at(reductions().at(op.node.op_type())).compute](Number a, Number b) {
    return compute(std::array{a, b}.data());
  };
  Numbers results;
  for (auto row = all.begin(); row != all.end(); row += count) {
    results.push_back(std::accumulate(row + 1, row + count, *row, combine));
    if (is_op(op.node, "ReduceMean")) results.back() /= static_cast<Number>(count);
  }
  return {tensor_of(data.type(), results, shape)};
}

Tensors range_of_numbers(const ConstantNode& op) {
  if (op[0].size() != 1 || op[1].size() != 1 || op[2].size() != 1) fail("its operands are no scalars");
  const Type type = op[0].type();
  const Number delta = elements_of(op[2])[0];
  Number next = elements_of(op[0])[0];
  // As ONNX Runtime rounds.
  const auto rounded = [&](Number exact) -> Number {
    if (type == Type::float64) return static_cast<double>(exact);
    return type == Type::float32 ? static_cast<float>(exact) : exact;
  };
  const Number distance = rounded(elements_of(op[1])[0] - next);
  const double count = std::ceil(static_cast<double>(distance) / static_cast<double>(delta));
  if (delta == 0 || !(count <= kMaxFilledElements) || bits_of(type) == 16) return {};
  Numbers values;
  while (static_cast<double>(values.size()) < count) {
    values.push_back(next);
    next = rounded(next + delta);
  }
  return {tensor_of(type, values, {std::ssize(values)})};
}

Tensors matrix_product(const ConstantNode& op) {
  const Tensor a = op[0].rank() == 1 ? op[0].reshaped({1, op[0].size()}) : op[0];
  const Tensor b = op[1].rank() == 1 ? op[1].reshaped({op[1].size(), 1}) : op[1];
  if (a.rank() < 2 || b.rank() < 2 || !is_floating(a.type())) return {};
  const int64_t rows = a.shape()[a.rank() - 2];
  const int64_t inner = a.shape().back();
  const int64_t columns = b.shape().back();
  if (b.shape()[b.rank() - 2] != inner) fail("the sizes do not fit");
  const Shape batch =
      broadcast_shape({a.shape().begin(), a.shape().end() - 2}, {b.shape().begin(), b.shape().end() - 2});
  const auto with = [&](const Shape& last) {
    Shape shape = batch;
    shape.insert(shape.end(), last.begin(), last.end());
    return shape;
  };
  if (required(element_count(with({rows, inner + 1, columns}))) > kMaxMultiplications) return {};
  for (const Shape& shape : {with({rows, inner}), with({inner, columns}), with({rows, columns})}) {
    if (!op.may_allocate(shape, a.type())) return {};
  }
  const std::vector<double> left = to_reals(a.broadcast(with({rows, inner})));
  const std::vector<double> right = to_reals(b.broadcast(with({inner, columns})));
  std::vector<double> sums(required(element_count(with({rows, columns}))));
  for (int64_t at = 0; at < std::ssize(left); ++at) {
    const int64_t row = at / inner;
    const int64_t right_row = (row / rows * inner) + (at % inner);
    for (int64_t column = 0; column < columns; ++column) {
      sums[(row * columns) + column] += left[at] * right[(right_row * columns) + column];
    }
  }
  Shape shape = batch;
  if (op[0].rank() > 1) shape.push_back(rows);
  if (op[1].rank() > 1) shape.push_back(columns);
  return {bits_of(a.type()) == 16 ? tensor_of(a.type(), each_as<Number>(sums), shape)
                                  : real_tensor(a.type(), sums, shape)};
}

Tensors places_not_zero(const ConstantNode& op) {
  const Tensor data = op[0];
  if (data.rank() == 0 || data.size() * data.rank() > kMaxFilledElements) return {};
  const Numbers all = elements_of(data);
  Ints places;
  for (int64_t axis = 0, stride = data.size(); axis < data.rank() && !all.empty(); ++axis) {
    stride /= data.shape()[axis];
    for (int64_t at = 0; at < data.size(); ++at) {
      if (all[at] != 0) places.push_back(at / stride % data.shape()[axis]);
    }
  }
  return {int_tensor(places, {data.rank(), std::ssize(places) / data.rank()})};
}

FoldingRule arithmetic_rule(const NodeProto& node) {
  if (!is_standard_domain(node.domain())) return nullptr;
  if (const auto found = formulas().find(node.op_type()); found != formulas().end()) {
    return found->second.operands == node.input_size() ? by_formula : nullptr;
  }
  if (reductions().contains(node.op_type())) return reduction;
  if (is_op(node, "MatMul")) return matrix_product;
  if (is_any_op(node, {"Conv", "ConvTranspose"})) return convolution;
  if (is_op(node, "NonZero")) return places_not_zero;
  return is_op(node, "Range") ? range_of_numbers : nullptr;
}

}  // namespace

bool reads_only_stored_values(const NodeProto& node, Scope& scope) {
  return std::ranges::all_of(node.input(), [&](const std::string& name) { return name.empty() || scope.stored(name); });
}

bool can_evaluate(const NodeProto& node) { return is_foldable(node) || arithmetic_rule(node) != nullptr; }

std::optional<Tensors> evaluate(const NodeProto& node, Scope& scope) {
  if (!can_evaluate(node) || !reads_only_stored_values(node, scope)) return std::nullopt;
  Operands operands;
  for (const std::string& input : node.input()) operands.push_back(scope.stored(input));
  return evaluate(node, operands, scope.editor());
}

std::optional<Tensors> evaluate(const NodeProto& node, const Operands& operands, Editor& editor) {
  const FoldingRule rule = arithmetic_rule(node);
  return rule != nullptr ? results_of(rule, {node, operands, editor}) : fold(node, operands, editor);
}

bool expands_its_operands(const NodeProto& node, Scope& scope) {
  if (node.input().empty()) return false;
  const auto count = [&](const std::string& name) {
    return element_count(scope.fact(name).fixed_shape().value_or(Shape())).value_or(kMaxFilledElements + 1);
  };
  const Fact data = scope.fact(node.input(0));
  const Fact result = scope.fact(output_of(node, 0));
  const bool is_packed =
      data.type != Type::boolean && bits_of(data.type) <= 16 && (data.rank() > 1 || !data.is_small());
  if (is_packed && bits_of(result.type) > bits_of(data.type)) return true;
  int64_t operands = 0;
  for (const std::string& name : NameSet(node.input().begin(), node.input().end())) operands += count(name);
  return count(output_of(node, 0)) > std::max(operands, kMaxFilledElements);
}

}  // namespace onnx_rewrite
