#include "src/free/follow_axis.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/operators/window.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/import/layer/layer.hpp"
#include "src/import/recurrent_axes.hpp"

namespace scanify {
namespace {

/// Where a value has the axis, and from which input that comes.
struct FollowedAxis {
  int64_t axis = 0;
  std::string origin;
};

bool runs_along(const NodeView& op, int operand, int64_t axis) {
  if (is_layer(op.node)) return operand == 0 && axis == time_axis_of(op.node);
  if (is_op(op.node, "Scan")) {
    const int64_t scanned = operand - (op.node.input_size() - int_attribute(op.node, "num_scan_inputs", 0));
    return scanned >= 0 && axis == checked_axis(listed_int(op.node, "scan_input_axes", scanned), op.rank(operand));
  }
  return has_window(op.node) && operand == 0 && axis >= 2 && read_window(op.node, axis, op.scope).extent() != 1;
}

/// The axes that have this many elements before them, and the same size as the one that is followed.
Ints axes_like(const Sizes& shape, const Size& before, const Size& size) {
  Ints axes = first_numbers(std::ssize(shape));
  std::erase_if(axes, [&](int64_t axis) { return shape[axis] != size || product_before(shape, axis) != before; });
  return axes;
}

/// A Reshape does not say which of several neighbouring axes of size 1 is which, unless their number stays the same.
std::optional<int64_t> axis_after_reshape(const NodeView& op, int64_t axis) {
  const Sizes from = required(op.input(0).shape);
  const Size before = product_before(from, axis);
  const Ints old_axes = axes_like(from, before, from[axis]);
  const Ints new_axes = axes_like(required(op.result().shape), before, from[axis]);
  if (before == kUnknown || (new_axes.size() != 1 && new_axes.size() != old_axes.size())) return std::nullopt;
  return new_axes.size() == 1 ? new_axes[0] : new_axes[0] + axis - old_axes[0];
}

/// Gives the axis in each output, and -1 or no entry where it is lost.
Ints axes_after(const NodeView& op, int operand, int64_t axis) {
  OperandAxes axes(op.node.input_size());
  axes[operand] = axis;
  if (const std::optional<AxisLink> link = link_along(op, axes)) return link->outputs;
  if (operand == 0 && only_reshapes(op.node)) return {axis_after_reshape(op, axis).value_or(-1)};
  // A step that is joined to a cache is still time, so the axis is followed although it grows.
  const bool keeps_axes = is_op(op.node, "Concat") ||
                          (operand == 0 && is_any_op(op.node, {"Expand", "Pad", "Resize", "Slice", "Split", "Tile"})) ||
                          (operand == 0 && axis != 1 && has_window(op.node));
  return keeps_axes ? Ints(op.node.output_size(), axis + op.result().rank() - op.rank(operand)) : Ints();
}

class AxisFollower {
 public:
  std::unordered_map<std::string, FollowedAxis> followed;

  void visit(const NodeView& op, const RunsAlong& on_node) {
    for (const GraphProto* branch : is_op(op.node, "If") ? subgraphs(op.node) : std::vector<const GraphProto*>()) {
      for (int at = 0; at < branch->output_size(); ++at) {
        const auto found = followed.find(branch->output(at).name());
        if (found != followed.end()) record(output_of(op.node, at), found->second);
      }
    }
    for (int operand = 0; operand < op.node.input_size(); ++operand) {
      const auto found = followed.find(op.node.input(operand));
      if (found == followed.end()) continue;
      const FollowedAxis from = found->second;
      if (follow(op, operand, from)) on_node(op.node, from.origin);
    }
  }

 private:
  void record(const std::string& name, FollowedAxis axis) {
    if (!name.empty() && axis.axis >= 0) followed.emplace(name, std::move(axis));
  }

  /// Returns whether the node runs along the axis.
  bool follow(const NodeView& op, int operand, const FollowedAxis& from) {
    bool runs = false;
    try {
      if (from.axis >= op.rank(operand)) return false;
      runs = runs_along(op, operand, from.axis);
      for (int at = 0; const int64_t axis : axes_after(op, operand, from.axis)) {
        record(output_of(op.node, at++), {axis, from.origin});
      }
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the axis is lost at this node
    }
    return runs;
  }
};

}  // namespace

std::map<std::string, int64_t> follow_axis(Editor& editor, const std::map<std::string, int64_t>& axes,
                                           const RunsAlong& on_node) {
  AxisFollower follower;
  for (const auto& [input, axis] : axes) follower.followed[input] = {axis, input};
  visit_nodes(editor, [&](const Site& site) { follower.visit({site.node, site.graph}, on_node); });
  std::map<std::string, int64_t> by_output;
  for (const ValueInfoProto& output : editor.graph().output()) {
    const auto found = follower.followed.find(output.name());
    if (found != follower.followed.end()) by_output[output.name()] = found->second.axis;
  }
  return by_output;
}

}  // namespace scanify
