#include "onnx_rewrite/operators/opset_changes.hpp"

namespace onnx_rewrite {

Obstacle changes_meaning(const NodeView& op, OpsetRange range) {
  const auto crosses = [&](std::string_view op_type, int opset) {
    return is_op(op.node, op_type) && range.crosses(opset);
  };
  const auto is_set = [&](std::string_view name) { return int_attribute(op.node, name, 0) != 0; };
  if (crosses("Scan", 9)) return decline("Scan has another meaning there");
  if (crosses("GroupNormalization", 21)) return decline("its scale and bias have another shape there");
  if (crosses("AveragePool", 19) && is_set("ceil_mode") && is_set("count_include_pad")) {
    return decline("ONNX Runtime averages its last window differently there");
  }
  if (crosses("Hardmax", 13)) {
    const int64_t axis = int_attribute(op.node, "axis", op.scope.editor().opset() < 13 ? 1 : -1);
    const int64_t last = std::max<int64_t>(op.input(0).rank(), 0) - 1;
    if (axis != -1 && axis != last) return decline("its axis has another meaning there");
  }
  return std::nullopt;
}

}  // namespace onnx_rewrite
