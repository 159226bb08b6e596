#include "src/target/onnxruntime/reshapes.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify::for_onnxruntime {
namespace {

bool is_computed_reshape(const NodeProto& node, Scope& scope) {
  const NodeProto* source = is_op(node, "Reshape") ? scope.producer(input_of(node, 1)) : nullptr;
  return source != nullptr && !is_op(*source, "Constant");
}

/// Nothing unless the node is a Reshape whose shape can be a constant.
std::optional<Ints> known_shape(const NodeProto& node, Scope& scope) {
  const Fact operand = is_op(node, "Reshape") ? scope.fact(input_of(node, 1)) : Fact();
  return operand.rank() == 1 && !hides_sizes(node, scope) ? operand.fixed_content() : std::nullopt;
}

}  // namespace

void fold_reshape_shapes(Editor& editor) {
  const auto may_be_computed = [&](const NodeProto& node) {
    return is_op(node, "Reshape") && editor.constants().find(input_of(node, 1)) == nullptr;
  };
  if (!any_node(editor.graph().node(), may_be_computed)) return;
  Graph(editor, kTrustOnlyFixedSizes).rewrite_nested([&](const Site& site) -> std::optional<Patch> {
    const std::optional<Ints> shape = known_shape(site.node, site.graph);
    if (!shape) return std::nullopt;
    NodeProto node = site.node;
    if (is_computed_reshape(node, site.graph)) node.set_input(1, editor.constants().add(int_list(*shape), "shape"));
    // With all its sizes spelled out, it does not matter which shape the data has.
    const NodeProto* before = site.graph.producer(node.input(0));
    if (before != nullptr && is_computed_reshape(*before, site.graph) && !known_shape(*before, site.graph) &&
        std::ranges::all_of(*shape, [](int64_t size) { return size > 0; })) {
      node.set_input(0, before->input(0));
    }
    if (std::ranges::equal(node.input(), site.node.input())) return std::nullopt;
    Patch patch;
    patch.nodes.Add(std::move(node));
    return patch;
  });
}

}  // namespace scanify::for_onnxruntime
