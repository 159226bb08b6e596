#include "onnx_rewrite/analysis/content.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {
namespace {

/// Fits int32, so that no integer type wraps round on it, and nothing overflows here.
bool is_small(int64_t value) { return std::in_range<int32_t>(value); }
int64_t if_small(int64_t value) { return is_small(value) ? value : kUnknown; }
int64_t truth(bool value) { return value ? 1 : 0; }

template <class Operation>
int64_t on_numbers(int64_t a, int64_t b, Operation operation) {
  return is_small(a) && is_small(b) ? if_small(operation(a, b)) : kUnknown;
}

int64_t equality(int64_t a, int64_t b) {
  if (is_symbol(a) && a == b) return 1;
  if ((is_symbol(a) && is_known(b) && b < 0) || (is_symbol(b) && is_known(a) && a < 0)) return 0;
  return is_known(a) && is_known(b) ? truth(a == b) : kUnknown;
}

bool are_ordered(const Ints& pair) { return all_known(pair) || pair[0] == pair[1]; }

struct ElementRule {
  size_t operands;
  int64_t (*compute)(const Ints&);
};

const std::map<std::string, ElementRule>& element_rules() {
  static const std::map<std::string, ElementRule> rules = {
      {"Add", {2, [](const Ints& x) { return x[1] == 0 ? x[0] : on_numbers(x[0], x[1], std::plus()); }}},
      {"Sub", {2, [](const Ints& x) { return x[1] == 0 ? x[0] : on_numbers(x[0], x[1], std::minus()); }}},
      {"Mul", {2, [](const Ints& x) { return product(x[0], x[1]); }}},
      {"Div", {2, [](const Ints& x) { return x[1] == 0 ? kUnknown : on_numbers(x[0], x[1], std::divides()); }}},
      {"Mod", {2, [](const Ints& x) { return x[0] < 0 || x[1] < 1 ? kUnknown : x[0] % x[1]; }}},
      {"Max", {2, [](const Ints& x) { return are_ordered(x) ? std::max(x[0], x[1]) : kUnknown; }}},
      {"Min", {2, [](const Ints& x) { return are_ordered(x) ? std::min(x[0], x[1]) : kUnknown; }}},
      {"Neg", {1, [](const Ints& x) { return product(x[0], -1); }}},
      {"Equal", {2, [](const Ints& x) { return equality(x[0], x[1]); }}},
      {"Less", {2, [](const Ints& x) { return all_known(x) ? truth(x[0] < x[1]) : kUnknown; }}},
      {"Greater", {2, [](const Ints& x) { return all_known(x) ? truth(x[0] > x[1]) : kUnknown; }}},
      {"Not", {1, [](const Ints& x) { return is_known(x[0]) ? truth(x[0] == 0) : kUnknown; }}},
      {"Where", {3, [](const Ints& x) { return is_known(x[0]) ? x[x[0] != 0 ? 1 : 2] : kUnknown; }}}};
  return rules;
}

std::vector<Tensor> elementwise(const std::vector<Tensor>& operands, int64_t (*compute)(const Ints&)) {
  Shape shape;
  for (const Tensor& operand : operands) shape = broadcast_shape(shape, operand.shape());
  const int64_t size = element_count(shape).value_or(kMaxContent + 1);
  if (size > kMaxContent) return {};
  std::vector<Ints> rows(size);
  for (const Tensor& operand : operands) {
    const Ints values = to_ints(operand.broadcast(shape));
    for (int64_t at = 0; at < size; ++at) rows[at].push_back(values[at]);
  }
  Ints results(size);
  std::ranges::transform(rows, results.begin(), compute);
  return {int_tensor(results, shape)};
}

std::vector<Tensor> converted(const Tensor& content, Type type) {
  if (type == Type::int64) return {content};
  if (type == Type::int32) {
    return elementwise({content}, [](const Ints& x) { return is_symbol(x[0]) ? x[0] : if_small(x[0]); });
  }
  if (type != Type::boolean) return {};
  return elementwise({content}, [](const Ints& x) { return is_known(x[0]) ? truth(x[0] != 0) : kUnknown; });
}

Tensor shape_content(const NodeProto& node, const Shape& shape) {
  const int64_t rank = std::ssize(shape);
  const auto place = [&](int64_t at) { return shape.begin() + std::clamp<int64_t>(at < 0 ? at + rank : at, 0, rank); };
  const auto start = place(int_attribute(node, "start", 0));
  return int_list({start, std::max(start, place(int_attribute(node, "end", rank)))});
}

int64_t product_of(const Ints& values) { return std::accumulate(values.begin(), values.end(), int64_t{1}, product); }

/// A small list of unknown sizes still has a place for each, so what is known beside it is kept.
std::optional<Tensor> content_of(const Fact& fact) {
  if (fact.content || fact.type != Type::int64 || !fact.shape) return fact.content;
  const int64_t count = element_count(*fact.shape).value_or(kMaxContent + 1);
  return count <= kMaxContent ? std::optional(int_tensor(Ints(count, kUnknown), *fact.shape)) : std::nullopt;
}

}  // namespace

int64_t product(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  if (a == 1 || b == 1) return a == 1 ? b : a;
  return on_numbers(a, b, std::multiplies());
}

std::vector<Tensor> infer_content(const NodeProto& node, const std::vector<Fact>& inputs, Editor& editor) {
  if (inputs.empty() || !is_standard_domain(node.domain())) return {};
  if (const std::optional<Shape>& shape = inputs[0].shape) {
    if (is_op(node, "Shape")) return {shape_content(node, *shape)};
    if (is_op(node, "Size")) return {int_tensor({product_of(*shape)}, {})};
  }
  Operands operands;
  std::vector<Tensor> contents;
  for (int at = 0; at < node.input_size(); ++at) {
    const std::optional<Tensor>& content = operands.emplace_back(content_of(inputs[at]));
    if (content) contents.push_back(*content);
    if (!content && !node.input(at).empty()) return {};
  }
  if (contents.empty()) return {};
  if (is_op(node, "Cast")) return converted(contents[0], static_cast<Type>(int_attribute(node, "to", 0)));
  if (is_op(node, "ReduceProd") && contents[0].rank() == 1 && int_attribute(node, "noop_with_empty_axes", 0) == 0) {
    return {int_tensor({product_of(to_ints(contents[0]))}, Shape(int_attribute(node, "keepdims", 1) != 0 ? 1 : 0, 1))};
  }
  if (const auto rule = element_rules().find(node.op_type()); rule != element_rules().end()) {
    return rule->second.operands == contents.size() ? elementwise(contents, rule->second.compute)
                                                    : std::vector<Tensor>();
  }
  // What remains only moves elements. Symbols may be moved, but cannot say where to.
  const auto is_fixed = [](const Tensor& content) { return all_known(to_ints(content)); };
  if (!is_op(node, "Concat") && !std::all_of(contents.begin() + 1, contents.end(), is_fixed)) return {};
  std::vector<Tensor> moved = fold(node, operands, editor).value_or(std::vector<Tensor>());
  std::erase_if(moved, [](const Tensor& tensor) { return tensor.type() != Type::int64; });
  return moved;
}

}  // namespace onnx_rewrite
