#include "onnx_rewrite/analysis/repeats.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {
namespace {

using Sources = std::optional<std::vector<std::string>>;

/// Its result is made of its first operand's elements, and no two of that operand's axes mix.
bool moves_along_axes(const NodeProto& node) {
  return only_moves_elements(node) && traits_of(node).axes != Axes::regrouped;
}

/// The operand that a Where with a constant condition takes everywhere, as one does that only broadcasts. Else empty.
std::string chosen_by_where(const NodeProto& node, Scope& scope) {
  const Size condition = is_op(node, "Where") ? scope.fact(input_of(node, 0)).only_element() : kUnknown;
  return is_known(condition) ? input_of(node, condition != 0 ? 1 : 2) : "";
}

bool is_constant_zero(const std::string& name, Scope& scope) {
  const std::optional<Tensor> constant = scope.constant(name);
  return constant && all_zero(*constant);
}

/// The operands that must be zeros for the node's outputs to be. It gives nothing if that would not suffice.
Sources zero_sources(const NodeProto& node, Scope& scope) {
  Sources none(std::in_place);
  if (only_moves_elements(node) || is_op(node, "ReduceSum")) return {{input_of(node, 0)}};
  if (const std::string chosen = chosen_by_where(node, scope); !chosen.empty()) return {{chosen}};
  if (is_any_op(node, {"Concat", "Add"})) return {{node.input().begin(), node.input().end()}};
  if (is_op(node, "Sub") && input_of(node, 0) == input_of(node, 1)) return none;
  if (is_op(node, "Mul")) return {{input_of(node, is_constant_zero(input_of(node, 1), scope) ? 1 : 0)}};
  if (!is_op(node, "ConstantOfShape")) return std::nullopt;
  const std::optional<Tensor> fill = fill_of(node, scope.editor());
  return fill && all_zero(*fill) ? none : std::nullopt;
}

/// Broadcasts or reshapes the constant to the shape, with 1 for each size that only a run decides.
std::optional<Tensor> repeated_to(const Tensor& row, const std::optional<Sizes>& full,
                                  Tensor (Tensor::*bring)(const Shape&) const = &Tensor::broadcast) {
  if (!full) return std::nullopt;
  Shape shape;
  for (const Size& size : *full) shape.push_back(size.if_known().value_or(1));
  try {
    return element_count(shape) <= kMaxFilledElements ? std::optional((row.*bring)(shape)) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;  // A Tile of more than one row.
  }
}

/// A constant, or the row of a ConstantOfShape.
std::optional<Tensor> constant_or_fill(const std::string& name, Scope& scope) {
  const NodeProto* node = scope.producer(name);
  if (node == nullptr || !is_op(*node, "ConstantOfShape")) return scope.constant(name);
  const std::optional<Tensor> fill = fill_of(*node, scope.editor());
  return fill ? repeated_to(*fill, scope.fact(name).shape) : std::nullopt;
}

/// A Reshape that only adds or drops axes of size 1.
bool keeps_axes(const NodeProto& node, Scope& scope) {
  const std::optional<Sizes> before = scope.fact(input_of(node, 0)).shape;
  const std::optional<Sizes> after = scope.fact(output_of(node, 0)).shape;
  return before && after && differ_only_in_unit_axes(*before, *after);
}

/// The operand whose elements the node repeats or moves. It is empty if it does more.
std::string source_of(const NodeProto& node, Scope& scope) {
  if (moves_along_axes(node) || (is_op(node, "Reshape") && keeps_axes(node, scope))) return input_of(node, 0);
  for (const int side : {0, 1}) {
    if (is_op(node, "Add") && is_zeros(input_of(node, 1 - side), scope)) return input_of(node, side);
  }
  return chosen_by_where(node, scope);
}

std::optional<Tensor> rearranged(const Tensor& row, const NodeProto& node, const std::string& output, Scope& scope) {
  const std::optional<Sizes> full = scope.fact(output).shape;
  if (is_any_op(node, {"Expand", "Tile", "Add", "Where"})) return repeated_to(row, full);
  if (is_op(node, "Reshape")) return repeated_to(row, full, &Tensor::reshaped);
  Operands operands{row};
  for (int at = 1; at < node.input_size(); ++at) {
    if (!operands.emplace_back(scope.constant(node.input(at))) && !node.input(at).empty()) return std::nullopt;
  }
  const std::optional<std::vector<Tensor>> results = fold(node, operands, scope.editor());
  if (!results) return std::nullopt;
  const Tensor& part = (*results)[std::ranges::find(node.output(), output) - node.output().begin()];
  return part.size() > 0 ? std::optional(part) : std::nullopt;  // It cut the one row that stands for a dynamic axis.
}

}  // namespace

bool is_zeros(const std::string& name, Scope& scope) {
  NameSet seen{""};
  for (std::vector<std::string> pending{name}; !pending.empty();) {
    const std::string next = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(next).second || is_constant_zero(next, scope)) continue;
    const NodeProto* node = scope.producer(next);
    const Sources sources = node != nullptr ? zero_sources(*node, scope) : std::nullopt;
    if (!sources) return false;
    pending.insert(pending.end(), sources->begin(), sources->end());
  }
  return true;
}

std::optional<Tensor> repeated_constant(const std::string& name, Scope& scope) {
  std::vector<std::string> chain{name};
  while (!constant_or_fill(chain.back(), scope)) {
    const NodeProto* node = scope.producer(chain.back());
    if (node == nullptr) return std::nullopt;
    chain.push_back(source_of(*node, scope));
  }
  std::optional<Tensor> row = constant_or_fill(chain.back(), scope);
  for (chain.pop_back(); row && !chain.empty(); chain.pop_back()) {
    row = rearranged(*row, *scope.producer(chain.back()), chain.back(), scope);
  }
  return row;
}

}  // namespace onnx_rewrite
