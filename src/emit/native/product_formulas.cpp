// The formulas of MatMul and Gemm.

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "src/emit/native/formulas.hpp"
#include "src/scan/products.hpp"

namespace scanify::native {

Formulas::Result Formulas::product(const NodeProto& node, const std::string& left_name, const Part& part) {
  const std::array names{left_name, input_of(node, 1)};
  std::vector<Part::Axis> result = part.axes;
  const std::array ranks{body_.fact(names[0]).rank(), body_.fact(names[1]).rank()};
  if (ranks[1] == 1) result.emplace_back();
  if (ranks[0] == 1 && !result.empty()) result.emplace(result.end() - 1);
  if (result.size() < 2 || !is_floating(body_.fact(part.name).type)) return std::nullopt;

  Size width;
  const auto factor = [&](int side) {
    std::vector<Part::Axis> axes = result;
    axes.end()[-1 - side] = {kInner};
    const bool is_transposed = int_attribute(node, side == 0 ? "transA" : "transB", 0) != 0;
    if (is_transposed || (side == 1 && ranks[1] == 1)) std::swap(axes.end()[-1], axes.end()[-2]);
    const Size inner = body_.fact(names[side]).dim(axes.back().direction == kInner ? -1 : -2);
    if (is_known(inner)) width = inner;
    return broadcast_part(names[side], axes, body_);
  };
  const std::optional<Part> left = factor(0);
  const std::optional<Part> right = factor(1);
  if (!left || !right || width.if_known().value_or(0) < 1) return std::nullopt;
  Result sum = weighted(*left, *right, width.number());
  if (!sum) sum = weighted(*right, *left, width.number());
  const Result addend = input_of(node, 2).empty() ? Result(0) : operand(node, 2, part);
  if (!sum || !addend) return std::nullopt;
  return (*sum * float_attribute(node, "alpha", 1)) + (*addend * float_attribute(node, "beta", 1));
}

/// Reads a product between a Reshape to two axes and one that brings the first axes back.
Formulas::Result Formulas::product_of_flattened_rows(const NodeProto& reshape, const Part& part) {
  const NodeProto* node = body_.producer(input_of(reshape, 0));
  const std::optional<Product> flat = node != nullptr ? read_product(*node) : std::nullopt;
  const NodeProto* flatten = flat ? body_.producer(flat->rows) : nullptr;
  if (!flat || flatten == nullptr || !is_any_op(*flatten, {"Flatten", "Reshape"})) return std::nullopt;
  const std::string& rows = input_of(*flatten, 0);
  Sizes expected = body_.fact(rows).shape.value_or(Sizes());
  const bool keeps_width =
      !expected.empty() && is_known(expected.back()) && body_.fact(flat->rows).dim(-1) == expected.back();
  if (!keeps_width || body_.fact(flat->matrix).rank() != 2 || body_.fact(flat->addend).rank() > 1) return std::nullopt;
  expected.back() = body_.fact(flat->output).dim(-1);
  return body_.fact(part.name).shape == expected ? product(*node, rows, part) : std::nullopt;
}

/// It gives nothing unless the two have these roles.
Formulas::Result Formulas::weighted(Part rows, const Part& matrix, int64_t width) {
  if (varying_.contains(matrix.name) || matrix.runs_in(kTime) || matrix.runs_in(kBatch) || rows.runs_in(kColumns)) {
    return std::nullopt;
  }
  while (varying_.contains(rows.name)) {
    std::optional<Part> earlier = out_of_the_body(rows);
    if (!earlier) earlier = moved_from(rows, body_);
    if (!earlier) break;
    rows = *earlier;
  }
  const bool is_inside = varying_.contains(rows.name);
  const NodeProto* node = body_.producer(rows.name);
  if (is_inside && node != nullptr && is_op(*node, "Concat")) return weighted_chunks(*node, rows, matrix, width);
  for (Part::Axis& axis : rows.axes) axis.direction = axis.direction == kInner ? kColumns : axis.direction;
  return variable(Weighted{is_inside ? of(rows) : variable(Outer{rows}), matrix, width});
}

/// Rows that lie side by side each meet their own stretch of the matrix.
Formulas::Result Formulas::weighted_chunks(const NodeProto& concat, const Part& rows, const Part& matrix,
                                           int64_t width) {
  const int64_t axis = checked_axis(int_attribute(concat, "axis", 0), std::ssize(rows.axes));
  const auto stretch = [&](const Part& part, int64_t start, int64_t count) {
    std::vector<Part::Axis> axes = part.axes;
    std::ranges::replace(axes, Part::Axis{kInner}, Part::Axis{kInner, start, count});
    return part_of(part.name, axes, body_).value_or(part);
  };
  if (rows.axes[axis] != Part::Axis{kInner} || std::ranges::count(matrix.axes, Part::Axis{kInner}) == 0) {
    return std::nullopt;
  }
  Polynomial sum;
  int64_t start = 0;
  for (const std::string& chunk : concat.input()) {
    const int64_t count = body_.fact(chunk).dim(axis).if_known().value_or(0);
    if (count < 1 || count >= width) return std::nullopt;
    const Result term = weighted(stretch(rows, start, count), stretch(matrix, start, count), count);
    if (!term) return std::nullopt;
    sum = sum + *term;
    start += count;
  }
  return sum;
}

}  // namespace scanify::native
