#include "onnx_rewrite/analysis/reshape.hpp"

#include <algorithm>
#include <numeric>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"

namespace onnx_rewrite {

bool has_same_count(const Fact& a, const Fact& b) {
  return a.shape && b.shape && product_of(*a.shape) != kUnknown && product_of(*a.shape) == product_of(*b.shape);
}

bool differ_only_in_unit_axes(Sizes a, Sizes b) {
  std::erase(a, 1);
  std::erase(b, 1);
  return a == b && std::ranges::count(a, kUnknown) == 0;
}

std::optional<Ints> reshape_operand(const Fact& data, const Sizes& sizes) {
  // A -1 takes up whatever is left, so it would hide a Squeeze of an axis that turns out to be longer than 1.
  const bool fits = has_same_count(data, {.shape = sizes});
  const bool has_one_dynamic = std::ranges::count_if(sizes, [](const Size& size) { return !is_known(size); }) == 1;
  Ints shape;
  for (const Size& size : sizes) {
    const bool stays = size != kUnknown && size == data.dim(std::ssize(shape));
    if (size.if_known() > 0) {
      shape.push_back(size.number());
    } else if (stays && !(fits && has_one_dynamic && is_symbolic(size))) {
      shape.push_back(0);
    } else if (fits && !is_known(size) && std::ranges::count(sizes, 0) == 0 && std::ranges::count(shape, -1) == 0) {
      shape.push_back(-1);
    } else {
      return std::nullopt;
    }
  }
  return shape;
}

bool changes_only_the_shape(const NodeProto& node, Scope& scope) {
  if (!is_op(node, "Transpose")) return only_reshapes(node) && !hides_sizes(node, scope);
  const Fact data = scope.fact(input_of(node, 0));
  Ints order = permutation_of(node, data.rank());
  std::erase_if(order, [&](int64_t axis) { return data.dim(axis) == 1; });
  return data.shape && std::ranges::is_sorted(order);
}

std::string before_reshapes(std::string name, Scope& scope) {
  for (const NodeProto* node = nullptr; (node = scope.producer(name)) != nullptr; name = input_of(*node, 0)) {
    if (!changes_only_the_shape(*node, scope)) break;
  }
  return name;
}

bool is_regrouped(const std::string& name, Scope& scope) {
  std::string source = name;
  for (const NodeProto* node = nullptr; (node = scope.producer(source)) != nullptr;) {
    if (!keeps_elements_in_order(*node) && !is_op(*node, "Dropout")) break;
    source = input_of(*node, 0);
  }
  if (source == name) return false;
  const std::optional<Sizes> from = scope.fact(source).shape;
  const std::optional<Sizes> to = scope.fact(name).shape;
  const auto is_a_column = [](const Sizes& shape) { return shape.size() == 2 && shape[0] != 1 && shape[1] == 1; };
  return !from || !to || !differ_only_in_unit_axes(*from, *to) || is_a_column(*from) != is_a_column(*to);
}

bool hides_sizes(const NodeProto& node, Scope& scope) {
  if (!is_op(node, "Reshape") || scope.constant(input_of(node, 1))) return false;
  const Ints shape = scope.fact(input_of(node, 1)).fixed_content().value_or(Ints());
  return !shape.empty() && shape == Ints(shape.size(), 0);
}

std::optional<Ratio> ratio_of(const Size& a, const Size& b) {
  const std::vector<Size::Term> x = a.terms();
  const std::vector<Size::Term> y = b.terms();
  if (x.size() != 1 || y.size() != 1 || !a.is_positive() || !b.is_positive()) return std::nullopt;
  const int64_t up = x[0].coefficient * b.denominator();
  const int64_t down = y[0].coefficient * a.denominator();
  const Size symbols = product_of(x[0].symbols).divided_exactly(product_of(y[0].symbols));
  const int64_t common = std::gcd(up, down);
  return symbols != kUnknown ? std::optional(Ratio{up / common, down / common, symbols}) : std::nullopt;
}

Size product_before(const Sizes& shape, int64_t axis) { return product_of({shape.begin(), shape.begin() + axis}); }
Size product_after(const Sizes& shape, int64_t axis) { return product_of({shape.begin() + axis + 1, shape.end()}); }

}  // namespace onnx_rewrite
