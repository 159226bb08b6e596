#include <algorithm>

#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/workarounds/rules.hpp"

namespace scanify::workarounds {
namespace {

bool is_computed_reshape(const NodeProto& node, Scope& scope) {
  const NodeProto* source = is_op(node, "Reshape") ? scope.producer(input_of(node, 1)) : nullptr;
  return source != nullptr && !is_op(*source, "Constant");
}

/// It gives nothing unless the node is a Reshape whose shape can be a constant.
std::optional<Ints> known_shape(const NodeProto& node, Scope& scope) {
  const Fact operand = is_op(node, "Reshape") ? scope.fact(input_of(node, 1)) : Fact();
  return operand.rank() == 1 && !hides_sizes(node, scope) ? operand.fixed_content() : std::nullopt;
}

}  // namespace

std::optional<Patch> fold_reshape_shape(const Site& site) {
  const std::optional<Ints> shape = known_shape(site.node, site.graph);
  if (!shape) return std::nullopt;
  NodeProto node = site.node;
  if (is_computed_reshape(node, site.graph)) {
    node.set_input(1, site.graph.editor().constants().add(int_list(*shape), "shape"));
  }

  // If the Reshape gives every size as a number, it does not matter which shape its data has.
  const NodeProto* before = site.graph.producer(node.input(0));
  if (before != nullptr && is_computed_reshape(*before, site.graph) && !known_shape(*before, site.graph) &&
      std::ranges::all_of(*shape, [](int64_t size) { return size > 0; })) {
    node.set_input(0, before->input(0));
  }
  if (std::ranges::equal(node.input(), site.node.input())) return std::nullopt;
  return patch_of(std::move(node));
}

std::optional<Patch> fold_top_k_count(const Site& site) {
  const NodeProto* source = site.graph.producer(input_of(site.node, 1));
  const std::optional<Ints> count = site.graph.fact(input_of(site.node, 1)).fixed_content();
  if (source == nullptr || is_op(*source, "Constant") || !count) return std::nullopt;
  NodeProto node = site.node;
  node.set_input(1, site.graph.editor().constants().add(int_list(*count), "k"));
  return patch_of(std::move(node));
}

}  // namespace scanify::workarounds
