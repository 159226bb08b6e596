#include "onnx_rewrite/passes/undone_moves.hpp"

#include <algorithm>
#include <ranges>

#include "onnx_rewrite/factory/take.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"

namespace onnx_rewrite {
namespace {

/// Gives all of the node's result as one part or, for a Concat, as one part for each operand.
std::vector<std::vector<Part::Axis>> parts_of(const NodeProto& node, const Part& whole, Scope& scope) {
  if (!is_op(node, "Concat")) return {whole.axes};
  const int64_t axis = checked_axis(int_attribute(node, "axis", 0), std::ssize(whole.axes));
  std::vector<std::vector<Part::Axis>> parts;
  int64_t start = 0;
  for (const std::string& operand : node.input()) {
    const Size size = scope.fact(operand).dim(axis);
    if (!is_known(size)) return {};
    parts.emplace_back(whole.axes)[axis] = {static_cast<int>(axis), start, size.number()};
    start += size.number();
  }
  return parts;
}

/// The earliest value that holds the same as the node's result. It is empty if there is none.
std::string equal_earlier_value(const NodeProto& node, const Part& whole, Scope& scope) {
  const auto parts = parts_of(node, whole, scope);
  if (parts.empty()) return "";
  const auto history_of_part = [&](const std::vector<Part::Axis>& axes) {
    return history_of(part_of(whole.name, axes, scope).value_or(whole), scope);
  };
  const std::vector<Part> candidates = history_of_part(parts[0]);
  for (const Part& earlier : candidates | std::views::drop(1) | std::views::reverse) {
    const auto has_it_there_too = [&](const std::vector<Part::Axis>& axes) {
      return std::ranges::count(history_of_part(axes), part_of(earlier.name, axes, scope)) > 0;
    };
    if (scope.fact(earlier.name).shape == scope.fact(whole.name).shape &&
        std::ranges::all_of(parts, has_it_there_too)) {
      return earlier.name;
    }
  }
  return "";
}

bool has_reversed_axis(const Part& part) { return std::ranges::any_of(part.axes, &Part::Axis::is_reversed); }

/// Removes a reversal of what was reversed before, even if its axes were moved in between.
Value without_both_reversals(const Part& whole, NodeFactory& f) {
  const std::vector<Part> history = history_of(whole, f.scope());
  if (history.size() < 2 || !has_reversed_axis(history[1])) return {};
  const auto earlier = std::find_if_not(history.begin() + 1, history.end(), has_reversed_axis);
  const auto was_repeated = [&](const Part::Axis& axis) {
    return axis.direction != Part::kOnePlace && !earlier->runs_in(axis.direction);
  };
  if (earlier == history.end() || std::ranges::any_of(whole.axes, was_repeated)) return {};
  const Ints axes = first_numbers(std::ssize(whole.axes));
  return take(*earlier, {axes.begin(), axes.end()}, f);
}

std::optional<Patch> without_undone_move(const Site& site) {
  const NodeProto& node = site.node;
  if (node.output_size() != 1 || !(only_moves_elements(node) || is_op(node, "Concat")) || is_op(node, "Identity")) {
    return std::nullopt;
  }
  const std::optional<Part> whole = whole_of(node.output(0), site.graph);
  if (!whole || whole->axes.empty() || site.graph.constant(whole->name)) return std::nullopt;
  NodeFactory f(site.graph, label_of(node));
  Value value = f.value(equal_earlier_value(node, *whole, site.graph));
  if (!value) value = without_both_reversals(*whole, f);
  return value ? std::optional(replacing(site, {value}, f)) : std::nullopt;
}

}  // namespace

void skip_undone_moves(Editor& editor) { Graph(editor, kTrustOnlyFixedSizes).rewrite_nested(without_undone_move); }

}  // namespace onnx_rewrite
