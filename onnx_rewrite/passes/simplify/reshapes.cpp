#include <algorithm>

#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/decompositions/decompose.hpp"
#include "onnx_rewrite/passes/simplify/rules.hpp"

namespace onnx_rewrite {
namespace {

/// A -1 beside a 0 stands for no size if the data is empty, and the Reshape then fails.
std::optional<Ints> if_safe_when_empty(std::optional<Ints> shape) {
  return shape && std::ranges::count(*shape, 0) > 0 && std::ranges::count(*shape, -1) > 0 ? std::nullopt : shape;
}

Patch reshaped_by_constant(const Site& site, const std::string& data, const Ints& shape) {
  return replaced_by(site, [&](NodeFactory& f) { return f.op("Reshape", {f.value(data), f.ints(shape)}); });
}

std::optional<Patch> one_transpose(const Site& site, const NodeProto& before) {
  const int64_t rank = site.graph.fact(input_of(before, 0)).rank();
  const Ints first = permutation_of(before, rank);
  Ints order = permutation_of(site.node, rank);
  if (order.empty() || !std::ranges::is_permutation(order, first_numbers(std::ssize(first)))) return std::nullopt;
  for (int64_t& axis : order) axis = first[axis];
  if (std::ranges::is_sorted(order)) return replaced_by_name(site, before.input(0));
  return replaced_by(site, [&](NodeFactory& f) { return f.transpose(f.value(before.input(0)), order); });
}

/// What the Reshape is given, with 0 for a size that the data has there, and -1 for the one that is left.
std::optional<Ints> with_one_size_open(const Sizes& given, const Fact& data) {
  Ints shape;
  for (const Size& size : given) {
    const bool stays = is_symbolic(size) && size == data.dim(std::ssize(shape));
    shape.push_back(size.if_known().value_or(stays ? 0 : -1));
  }
  // A list of which nothing is known may be there to fail: see `NodeFactory::fail_if`.
  return std::ranges::count(shape, -1) <= 1 && given != Sizes{kUnknown} ? std::optional(shape) : std::nullopt;
}

std::optional<Ints> constant_for_reshape(const NodeProto& node, Scope& scope) {
  const Fact data = scope.fact(node.input(0));
  const Fact result = scope.fact(node.output(0));
  if (auto shape = if_safe_when_empty(result.shape ? reshape_operand(data, *result.shape) : std::nullopt)) return shape;
  const std::optional<Sizes> given = scope.fact(node.input(1)).content;
  if (!given || (int_attribute(node, "allowzero", 0) != 0 && std::ranges::count(*given, 0) > 0)) return std::nullopt;
  const std::optional<Ints> shape = with_one_size_open(*given, data);
  return std::ranges::count(*given, -1) > 0 ? shape : if_safe_when_empty(shape);
}

/// A size that the data has already may as well be 1.
std::optional<Ints> constant_for_expand(const NodeProto& node, Scope& scope) {
  std::optional<Sizes> given = scope.fact(node.input(1)).content;
  const Fact data = scope.fact(node.input(0));
  for (int64_t axis = 0; given && axis < std::ssize(*given); ++axis) {
    Size& size = (*given)[axis];
    if (is_symbolic(size) && size == data.dim(axis - std::ssize(*given))) size = 1;
  }
  return given ? numbers_in(*given) : std::nullopt;
}

}  // namespace

std::optional<Patch> merge_with_previous_reshape(const Site& site) {
  Graph& graph = site.graph;
  const NodeProto* before = graph.producer(input_of(site.node, 0));
  if (before == nullptr || input_of(*before, 0).empty() || output_of(site.node, 0).empty() ||
      is_op(site.node, "Identity")) {
    return std::nullopt;
  }
  if (is_op(site.node, "Transpose") && is_op(*before, "Transpose")) return one_transpose(site, *before);
  if (!changes_only_the_shape(site.node, graph) || !changes_only_the_shape(*before, graph)) return std::nullopt;
  const Fact source = graph.fact(before->input(0));
  const Fact result = graph.fact(site.node.output(0));
  if (!result.shape || result.runtimes_disagree_on_shape() || source.runtimes_disagree_on_shape()) return std::nullopt;
  if (source.shape == result.shape) return replaced_by_name(site, before->input(0));
  const std::optional<Ints> shape = if_safe_when_empty(reshape_operand(source, *result.shape));
  return shape ? std::optional(reshaped_by_constant(site, before->input(0), *shape)) : std::nullopt;
}

std::optional<Patch> list_all_pads(const Site& site) {
  if (!is_op(site.node, "Pad") || input_of(site.node, 3).empty()) return std::nullopt;
  return decomposed(
      site, [](const NodeProto& node, Graph& /*graph*/) { return is_op(node, "Pad") && input_of(node, 3).empty(); });
}

std::optional<Patch> make_shape_constant(const Site& site) {
  const NodeProto& node = site.node;
  Graph& graph = site.graph;
  if (!is_any_op(node, {"Expand", "Reshape"}) || node.input_size() != 2 || output_of(node, 0).empty() ||
      graph.stored(node.input(1)) || graph.fact(node.output(0)).runtimes_disagree_on_shape() ||
      hides_sizes(node, graph)) {
    return std::nullopt;
  }
  const std::optional<Ints> shape =
      is_op(node, "Expand") ? constant_for_expand(node, graph) : constant_for_reshape(node, graph);
  if (!shape) return std::nullopt;
  return replaced_by(site,
                     [&](NodeFactory& f) { return f.op(node.op_type(), {f.value(node.input(0)), f.ints(*shape)}); });
}

}  // namespace onnx_rewrite
