#include "onnx_rewrite/analysis/content.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include <limits>
#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/analysis/lists.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {
namespace {

using Contents = std::vector<Content>;

Size truth(bool value) { return value ? 1 : 0; }

Size equality(const Size& a, const Size& b) {
  if (is_known(a) && is_known(b)) return truth(a == b);
  if (is_symbolic(a) && a == b) return 1;
  const auto is_negative = [](const Size& size) { return is_known(size) && size.number() < 0; };
  return (a.is_positive() && is_negative(b)) || (b.is_positive() && is_negative(a)) ? 0 : kUnknown;
}

/// Exporters write the largest int64 for "no limit", and no size reaches it.
Size less(const Size& a, const Size& b) {
  constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
  if (is_symbolic(a) && b == kLargest) return 1;
  if (a == kLargest && is_symbolic(b)) return 0;
  return all_known({a, b}) ? truth(a.number() < b.number()) : kUnknown;
}

Size choice(const Size& condition, const Size& then, const Size& otherwise) {
  if (!is_known(condition)) return then == otherwise ? then : kUnknown;
  return condition != 0 ? then : otherwise;
}

Size smaller(const Size& a, const Size& b) { return choice(less(a, b), a, b); }

Size remainder(const Size& a, const Size& b) {
  return a.if_known() >= 0 && b.if_known() >= 1 ? a.number() % b.number() : kUnknown;
}

struct ElementRule {
  size_t operands;
  Size (*compute)(const Sizes&);
};

const std::map<std::string, ElementRule>& element_rules() {
  static const std::map<std::string, ElementRule> rules = {
      {"Add", {2, [](const Sizes& x) { return x[0] + x[1]; }}},
      {"Sub", {2, [](const Sizes& x) { return x[0] - x[1]; }}},
      {"Mul", {2, [](const Sizes& x) { return x[0] * x[1]; }}},
      {"Div", {2, [](const Sizes& x) { return x[0].divided_rounding_to_zero(x[1]); }}},
      {"Mod", {2, [](const Sizes& x) { return remainder(x[0], x[1]); }}},
      {"Max", {2, [](const Sizes& x) { return choice(less(x[0], x[1]), x[1], x[0]); }}},
      {"Min", {2, [](const Sizes& x) { return smaller(x[0], x[1]); }}},
      {"Neg", {1, [](const Sizes& x) { return x[0] * -1; }}},
      {"Equal", {2, [](const Sizes& x) { return equality(x[0], x[1]); }}},
      {"Less", {2, [](const Sizes& x) { return less(x[0], x[1]); }}},
      {"Greater", {2, [](const Sizes& x) { return less(x[1], x[0]); }}},
      {"Not", {1, [](const Sizes& x) { return choice(x[0], 0, 1); }}},
      {"Where", {3, [](const Sizes& x) { return choice(x[0], x[1], x[2]); }}}};
  return rules;
}

/// Sizes cannot be put in a Tensor, but their places in a list can. Appends the content's elements to `list`.
Tensor places_in(Sizes& list, const Content& content) {
  Ints places(content.elements.size());
  std::iota(places.begin(), places.end(), std::ssize(list));
  list.insert(list.end(), content.elements.begin(), content.elements.end());
  return int_tensor(places, content.shape);
}

Content picked_from(const Sizes& list, const Tensor& places) {
  Content content{places.shape()};
  for (const int64_t place : to_ints(places)) content.elements.push_back(list[place]);
  return content;
}

Contents elementwise(const Contents& operands, Size (*compute)(const Sizes&)) {
  Shape shape;
  for (const Content& operand : operands) shape = broadcast_shape(shape, operand.shape);
  const int64_t count = element_count(shape).value_or(kMaxContent + 1);
  if (count > kMaxContent) return {};
  std::vector<Sizes> rows(count);
  for (const Content& operand : operands) {
    Sizes list;
    const Ints places = to_ints(places_in(list, operand).broadcast(shape));
    for (int64_t at = 0; at < count; ++at) rows[at].push_back(list[places[at]]);
  }
  Sizes results(count);
  std::ranges::transform(rows, results.begin(), compute);
  return {{shape, results}};
}

Contents cast_content(const Content& content, Type type) {
  if (type == Type::int64) return {content};
  if (type == Type::boolean) return elementwise({content}, [](const Sizes& x) { return choice(x[0], 1, 0); });
  if (type != Type::int32) return {};
  return elementwise(
      {content}, [](const Sizes& x) { return std::in_range<int32_t>(x[0].if_known().value_or(0)) ? x[0] : kUnknown; });
}

Content shape_content(const NodeProto& node, const Sizes& shape) {
  const int64_t rank = std::ssize(shape);
  const auto place = [&](int64_t at) { return shape.begin() + std::clamp<int64_t>(at < 0 ? at + rank : at, 0, rank); };
  const auto start = place(int_attribute(node, "start", 0));
  const Sizes sizes(start, std::max(start, place(int_attribute(node, "end", rank))));
  return {{std::ssize(sizes)}, sizes};
}

/// A short list whose elements are unknown gets content too, so that a Concat with it keeps its known elements.
std::optional<Content> content_in(const Fact& fact) {
  const std::optional<Shape> shape = fact.fixed_shape();
  if (!shape || !fact.is_small() || (!fact.content && fact.type != Type::int64)) return std::nullopt;
  return Content{*shape, fact.content.value_or(Sizes(element_count(*shape).value_or(0)))};
}

/// Follows the integers through a node that moves or joins elements. They may be symbolic, but the operands that say
/// where they go may not.
Contents moved_content(const NodeProto& node, const std::vector<Fact>& inputs, Editor& editor) {
  Sizes list;
  Operands operands;
  for (const Fact& input : inputs) {
    const bool is_data = operands.empty() || traits_of(node).elements == Elements::joined;
    std::optional<Tensor>& operand = operands.emplace_back();
    const std::optional<Content> content = content_in(input);
    if (!content) continue;
    const std::optional<Ints> numbers = numbers_in(content->elements);
    if (!is_data && !numbers) return {};
    operand = is_data ? places_in(list, *content) : int_tensor(numbers.value_or(Ints()), content->shape);
  }
  Contents results;
  for (const Tensor& places : fold(node, operands, editor).value_or(std::vector<Tensor>())) {
    if (places.size() > kMaxContent) return {};
    results.push_back(picked_from(list, places));
  }
  return results;
}

Contents filled_content(const NodeProto& node, const Content& sizes, Editor& editor) {
  const std::optional<Tensor> fill = fill_of(node, editor);
  const Fact filled{.shape = sizes.elements};
  const std::optional<Shape> shape = filled.fixed_shape();
  if (!fill || fill->type() != Type::int64 || !shape || !filled.is_small()) return {};
  return {{*shape, sizes_of(to_ints(fill->broadcast(*shape)))}};
}

/// Follows the integers through a ReduceProd or a ReduceMin of a list.
Contents reduced_content(const NodeProto& node, const Content& list) {
  const Sizes& all = list.elements;
  if (list.shape.size() != 1 || all.empty() || int_attribute(node, "noop_with_empty_axes", 0) != 0) return {};
  const Size result =
      is_op(node, "ReduceProd") ? product_of(all) : std::accumulate(all.begin(), all.end(), all[0], smaller);
  return {{Shape(int_attribute(node, "keepdims", 1) != 0 ? 1 : 0, 1), {result}}};
}

/// Gives the integers that a Shape, a Size or a SequenceLength measures.
Contents measured_content(const NodeProto& node, const Fact& input, Scope& scope) {
  if (is_op(node, "SequenceLength")) {
    const std::optional<StepList> list = read_step_list(node.input(0), scope);
    if (!list) return {};
    return {{{}, {scope.fact(list->whole).dim(list->axis)}}};
  }
  if (!input.shape) return {};
  if (is_op(node, "Shape")) return {shape_content(node, *input.shape)};
  return {{{}, {product_of(*input.shape)}}};
}

}  // namespace

std::vector<Content> infer_content(const NodeProto& node, const std::vector<Fact>& inputs, Scope& scope) {
  if (inputs.empty() || !is_standard_domain(node.domain())) return {};
  if (is_any_op(node, {"SequenceLength", "Shape", "Size"})) return measured_content(node, inputs[0], scope);
  Contents operands;
  for (int at = 0; at < node.input_size(); ++at) {
    const std::optional<Content> content = content_in(inputs[at]);
    if (content) operands.push_back(*content);
    if (!content && !node.input(at).empty()) return {};
  }
  if (operands.empty()) return {};
  if (is_op(node, "Cast")) return cast_content(operands[0], static_cast<Type>(int_attribute(node, "to", 0)));
  if (is_op(node, "ConstantOfShape")) return filled_content(node, operands[0], scope.editor());
  if (is_any_op(node, {"ReduceMin", "ReduceProd"})) return reduced_content(node, operands[0]);
  if (const auto rule = element_rules().find(node.op_type()); rule != element_rules().end()) {
    return rule->second.operands == operands.size() ? elementwise(operands, rule->second.compute) : Contents();
  }
  const bool moves = only_moves_elements(node) || traits_of(node).elements == Elements::joined;
  return moves ? moved_content(node, inputs, scope.editor()) : Contents();
}

}  // namespace onnx_rewrite
