#include "src/import/recurrent_axes.hpp"

#include <algorithm>
#include <utility>

#include "onnx_rewrite/analysis/infer.hpp"
#include "src/import/import_scan.hpp"

namespace scanify {
namespace {

/// Follows an axis through the body of a Scan that iterates over another one. The body is left as it is, so each of
/// its nodes must be right for any size of that axis.
class ScanBody {
 public:
  ScanBody(const NodeView& op, const OperandAxes& axes)
      : op_(op),
        outer_axes_(axes),
        body_(graph_attribute(op.node, "body")),
        scope_(op.scope, body_, subgraph_inputs(op.node, op.scope)),
        states_(count_states(op.node)) {}

  std::optional<AxisLink> link() {
    for (int at = 0; at < op_.node.input_size(); ++at) {
      const std::optional<int64_t> axis = outer_axes_[at];
      if (!axis) continue;
      if (at >= states_ && *axis == scanned_axis(at)) return std::nullopt;
      axes_[body_.input(at).name()] = *axis - (at >= states_ && *axis > scanned_axis(at) ? 1 : 0);
    }
    // A state that starts without the axis may get it from an input.
    for (size_t known = 0; std::exchange(known, axes_.size()) < axes_.size();) {
      for (const NodeProto& node : body_.node()) follow(node);
      for (int at = 0; at < states_; ++at) {
        if (const auto axis = axis_of(body_.output(at).name())) axes_.emplace(body_.input(at).name(), *axis);
      }
    }
    for (const NodeProto& node : body_.node()) {
      if (!follow(node)) fail("time passes through {} in its body, which has no rule there", node_text(node));
    }
    return outer_link();
  }

 private:
  std::optional<int64_t> axis_of(const std::string& name) const {
    const auto found = axes_.find(name);
    return found != axes_.end() ? std::optional(found->second) : std::nullopt;
  }

  int64_t scanned_axis(int operand) const {
    return checked_axis(listed_int(op_.node, "scan_input_axes", operand - states_), op_.input(operand).rank());
  }

  /// A Reshape to a constant that leaves the axis alone.
  std::optional<AxisLink> link_of_reshape(const NodeProto& node, int64_t axis) {
    const Sizes from = scope_.fact(node.input(0)).shape.value_or(Sizes());
    const Sizes to = scope_.fact(node.output(0)).shape.value_or(Sizes());
    if (axis >= std::ssize(from) || !is_symbolic(from[axis]) || !scope_.constant(node.input(1))) return std::nullopt;
    const auto same = std::ranges::find(to, from[axis]);
    const Size before = product_of({from.begin(), from.begin() + axis});
    if (same == to.end() || before == kUnknown || product_of({to.begin(), same}) != before) return std::nullopt;
    return AxisLink{{axis, {}}, {same - to.begin()}};
  }

  /// Gives the node's outputs their axes. Returns whether it computes each step by itself.
  bool follow(const NodeProto& node) {
    const auto has_time = [&](const std::string& name) { return axes_.contains(name); };
    const auto first = std::ranges::find_if(node.input(), has_time);
    if (first == node.input().end()) return std::ranges::none_of(reads(node), has_time);
    const int operand = static_cast<int>(first - node.input().begin());
    const std::optional<AxisLink> link = is_op(node, "Reshape") && operand == 0
                                             ? link_of_reshape(node, axes_.at(*first))
                                             : link_of(node, scope_, operand, axes_.at(*first));
    if (!link) return false;
    for (int at = 0; at < node.output_size(); ++at) axes_.emplace(node.output(at), link->outputs[at]);
    axes_.erase("");
    for (int at = 0; at < node.input_size(); ++at) {
      const std::optional<int64_t> linked = link->inputs[at];
      const bool is_broadcast = linked && !has_time(node.input(at)) && scope_.fact(node.input(at)).dim(*linked) == 1;
      if (axis_of(node.input(at)) != linked && !is_broadcast) return false;
    }
    return true;
  }

  std::optional<AxisLink> outer_link() {
    AxisLink link;
    for (int at = 0; at < op_.node.input_size(); ++at) {
      std::optional<int64_t>& axis = link.inputs.emplace_back(axis_of(body_.input(at).name()));
      if (axis && at >= states_ && *axis >= scanned_axis(at)) ++*axis;
    }
    for (int at = 0; at < op_.node.output_size(); ++at) {
      const std::string& name = body_.output(at).name();
      const std::optional<int64_t> axis = axis_of(name);
      if (at < states_ && axis != link.inputs[at]) return std::nullopt;
      const bool is_shifted =
          axis && at >= states_ &&
          *axis >= checked_axis(listed_int(op_.node, "scan_output_axes", at - states_), scope_.fact(name).rank() + 1);
      link.outputs.push_back(axis.value_or(-1) + (is_shifted ? 1 : 0));
    }
    return link;
  }

  NodeView op_;
  const OperandAxes& outer_axes_;
  const GraphProto& body_;
  Scope scope_;
  int states_;
  std::unordered_map<std::string, int64_t> axes_;
};

}  // namespace

std::optional<AxisLink> link_along(const NodeView& op, const OperandAxes& axes) {
  if (is_op(op.node, "Scan")) return ScanBody(op, axes).link();
  for (int at = 0; at < op.node.input_size(); ++at) {
    if (const std::optional<int64_t> axis = axes[at]) {
      return link_of(op.node, op.scope, at, *axis);
    }
  }
  return std::nullopt;
}

}  // namespace scanify
