#include "onnx_rewrite/operators/reduce.hpp"

#include "onnx_rewrite/analysis/node_view.hpp"

namespace onnx_rewrite {

std::optional<Ints> reduced_axes(const NodeProto& node, Scope& scope) {
  const NodeView op{node, scope};
  const int64_t rank = op.input(0).rank();
  const std::optional<Ints> listed = op.list("axes", 1);
  if (!listed || rank < 0) return std::nullopt;
  if (!listed->empty() || int_attribute(node, "noop_with_empty_axes", 0) != 0) return sorted_axes(*listed, rank);
  Ints axes = first_numbers(rank);
  if (node.op_type().starts_with("Global")) std::erase_if(axes, [](int64_t axis) { return axis < 2; });
  return axes;
}

}  // namespace onnx_rewrite
