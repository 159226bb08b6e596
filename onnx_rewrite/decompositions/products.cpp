// Matrix products.

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/decompositions/decomposition.hpp"
#include "onnx_rewrite/operators/einsum.hpp"

namespace onnx_rewrite {
namespace {

/// A Gemm, around a plain product of two matrices.
template <class Multiply>
Values gemm_around(const Operation& op, Multiply multiply) {
  const auto matrix = [&](int index, std::string_view flag) {
    return int_attribute(op.node, flag, 0) != 0 ? op.f.transpose(op[index], {1, 0}) : op[index];
  };
  const auto scaled = [&](const Value& value, std::string_view name) {
    const float factor = float_attribute(op.node, name, 1);
    return factor == 1 ? value : value * op.number(factor);
  };
  for (const char* name : {"alpha", "beta"}) {
    const float factor = float_attribute(op.node, name, 1);
    if (!op.is_floating() && factor != std::round(factor)) return {};  // No integer holds it.
  }
  const Value a = matrix(0, "transA");
  const Value product = scaled(multiply(a, matrix(1, "transB")), "alpha");
  const bool adds_nothing = float_attribute(op.node, "beta", 1) == 0 || (op[2] && is_zeros(op[2].name, op.f.scope()));
  return {adds_nothing ? product : product + scaled(op[2], "beta")};
}

Value gemm_of(const Value& a, const Value& b, const Operation& op) {
  const Shape columns{op.f.fact(b).dim(1).if_known().value_or(1)};
  return op.f.op("Gemm", {a, b, op.f.constant(scalar(op.input(0).type, 0).broadcast(columns), "zeros")});
}

Values gemm_as_matmul(const Operation& op) {
  return gemm_around(op, [&](const Value& a, const Value& b) { return op.f.op("MatMul", {a, b}); });
}

Values plain_gemm(const Operation& op) {
  return gemm_around(op, [&](const Value& a, const Value& b) { return gemm_of(a, b, op); });
}

Values matmul_of_two_axes(const Operation& op) {
  const Sizes sizes = op.input(0).shape.value_or(Sizes());
  const std::optional<Sizes> result = op.result().shape;
  if (sizes.empty() || sizes.size() == 2 || op.input(1).rank() != 2 || !result) return {};
  const Value rows = op.f.reshape_to_sizes(op[0], {product_of({sizes.begin(), sizes.end() - 1}), sizes.back()});
  if (!rows) return {};
  const Value product = op.f.op("MatMul", {rows, op[1]});
  if (const Value whole = op.f.reshape_to_sizes(product, *result)) return {whole};
  Values parts;
  for (int64_t axis = 0; axis + 1 < std::ssize(sizes); ++axis) parts.push_back(op.f.size(op[0], axis));
  parts.push_back(op.f.size(op[1], 1));
  return {op.f.op("Reshape", {product, op.f.concat(parts, 0)})};
}

Values matmul_by_a_column(const Operation& op) {
  if (op.input(1).rank() != 1 || op.input(0).rank() < 1) return {};
  return {op.f.squeeze(op.again({op[0], op.f.unsqueeze(op[1], {1})}), op.input(0).rank() - 1)};
}

Values matmul_of_a_row(const Operation& op) {
  if (op.input(0).rank() != 1 || op.input(1).rank() < 2) return {};
  return {op.f.squeeze(op.again({op.f.unsqueeze(op[0], {0}), op[1]}), op.input(1).rank() - 2)};
}

Values matmul_as_gemm(const Operation& op) {
  return op.is_floating() && op.input(0).rank() == 2 && op.input(1).rank() == 2 ? Values{gemm_of(op[0], op[1], op)}
                                                                                : Values();
}

/// This serves a runtime that takes weights only on the right.
Values matmul_transposed(const Operation& op) {
  const auto transposed = [&](const Value& value, int64_t rank) {
    Ints order = first_numbers(rank);
    std::iter_swap(order.rbegin(), order.rbegin() + 1);
    return op.f.transpose(value, order);
  };
  const int64_t rank = op.input(1).rank();
  if (!op.constant(0) || op.constant(1) || op.input(0).rank() != 2 || rank < 2) return {};
  const Value rows = transposed(op[1], rank);
  return {transposed(op.again({rows, transposed(op[0], 2)}), rank)};
}

/// An operand of an Einsum, with the letter of each axis.
struct Lettered {
  Value value;
  std::string letters;

  Size size_of(char letter, NodeFactory& f) const {
    return f.fact(value).dim(static_cast<int64_t>(letters.find(letter)));
  }

  Value in_order(const std::string& wanted, NodeFactory& f) const {
    Ints order;
    for (const char letter : wanted) order.push_back(static_cast<int64_t>(letters.find(letter)));
    return std::ranges::is_sorted(order) ? value : f.transpose(value, order);
  }

  /// The letters of `batch` keep their axes, and those of `rows` and `columns` are merged into one each.
  Value as_matrices(const std::string& batch, const std::string& rows, const std::string& columns,
                    NodeFactory& f) const {
    Sizes sizes;
    for (const char letter : batch) sizes.push_back(size_of(letter, f));
    for (const std::string& group : {rows, columns}) {
      sizes.emplace_back(1);
      for (const char letter : group) sizes.back() = sizes.back() * size_of(letter, f);
    }
    const Value ordered = in_order(batch + rows + columns, f);
    return rows.size() == 1 && columns.size() == 1 ? ordered : f.reshape_to_sizes(ordered, sizes);
  }
};

/// This takes two operands, where each letter stands once in two or three of the terms.
Values einsum_as_matmul(const Operation& op) {
  const Einsum einsum = read_einsum(op);
  if (op.node.input_size() != 2 || einsum.inputs.size() != 2) return {};
  NodeFactory& f = op.f;
  const Lettered a{op[0], einsum.inputs[0]};
  const Lettered b{op[1], einsum.inputs[1]};
  const std::string& result = einsum.output;
  const auto letters_with = [&](const std::string& term, std::array<int64_t, 3> counts) {
    std::string found = term;
    std::erase_if(found, [&](char letter) {
      using std::ranges::count;
      return counts !=
             std::array<int64_t, 3>{count(a.letters, letter), count(b.letters, letter), count(result, letter)};
    });
    return found;
  };
  const std::string batch = letters_with(a.letters, {1, 1, 1});
  const std::string rows = letters_with(a.letters, {1, 0, 1});
  const std::string inner = letters_with(a.letters, {1, 1, 0});
  const std::string columns = letters_with(b.letters, {0, 1, 1});
  const auto agrees = [&](char letter) { return a.size_of(letter, f) == b.size_of(letter, f); };
  if (std::ssize(batch + rows + inner) != op.input(0).rank() ||
      std::ssize(batch + inner + columns) != op.input(1).rank() || (batch + rows + columns).size() != result.size() ||
      !std::ranges::all_of(batch + inner, agrees)) {
    return {};
  }
  const Values matrices{a.as_matrices(batch, rows, inner, f), b.as_matrices(batch, inner, columns, f)};
  if (!matrices[0] || !matrices[1]) return {};
  Sizes sizes;
  for (const char letter : batch + rows) sizes.push_back(a.size_of(letter, f));
  for (const char letter : columns) sizes.push_back(b.size_of(letter, f));
  Value product = f.op("MatMul", matrices);
  if (rows.size() != 1 || columns.size() != 1) product = f.reshape_to_sizes(product, sizes);
  return product ? Values{Lettered{product, batch + rows + columns}.in_order(result, f)} : Values();
}

}  // namespace

Decompositions product_decompositions() {
  return {{{"Gemm"}, gemm_as_matmul},       {{"Gemm"}, plain_gemm},        {{"MatMul"}, matmul_of_two_axes},
          {{"MatMul"}, matmul_by_a_column}, {{"MatMul"}, matmul_of_a_row}, {{"MatMul"}, matmul_as_gemm},
          {{"MatMul"}, matmul_transposed},  {{"Einsum"}, einsum_as_matmul}};
}

}  // namespace onnx_rewrite
