// Nodes for which time is one more batch axis.
#include <algorithm>
#include <cmath>

#include "onnx_rewrite/analysis/axes.hpp"
#include "onnx_rewrite/analysis/infer.hpp"
#include "src/import/layer/layer.hpp"
#include "src/stream/frozen_constants.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

/// Of a layer that runs across each step, as in a dual-path model.
std::optional<AxisLink> link_of_layer(const NodeProto& node, int operand, int64_t axis) {
  const int64_t batch = int_attribute(node, "layout", 0) != 0 ? 0 : 1;
  AxisLink link{{batch, {}, {}, {}, 0, batch, batch}, {2 * batch, batch, batch}};
  link.inputs.resize(node.input_size());
  link.outputs.resize(node.output_size());
  return link.inputs[operand] == axis ? std::optional(link) : std::nullopt;
}

/// Follows time through the body of a Scan that runs along another axis. The body is left as it is, so each of its
/// nodes must be right for any number of steps.
class ScanBody {
 public:
  explicit ScanBody(Visit& it)
      : it_(it),
        body_(graph_attribute(it.node, "body")),
        scope_(it.flow.whole, body_, subgraph_inputs(it.node, it.flow.whole)),
        states_(it.node.input_size() - static_cast<int>(int_attribute(it.node, "num_scan_inputs", 0))) {}

  std::optional<AxisLink> link() {
    for (int at = 0; at < it_.node.input_size(); ++at) {
      const Sequence* sequence = it_.sequence(at);
      if (sequence == nullptr) continue;
      if (at >= states_ && sequence->axis == scanned_axis(at)) return std::nullopt;
      axes_[body_.input(at).name()] = sequence->axis - (at >= states_ && sequence->axis > scanned_axis(at) ? 1 : 0);
    }
    // A state that starts steady may take up time from an input.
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
    return checked_axis(listed_int(it_.node, "scan_input_axes", operand - states_), it_.fact(operand).rank());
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
    for (int at = 0; at < it_.node.input_size(); ++at) {
      std::optional<int64_t>& axis = link.inputs.emplace_back(axis_of(body_.input(at).name()));
      if (axis && at >= states_ && *axis >= scanned_axis(at)) ++*axis;
    }
    for (int at = 0; at < it_.node.output_size(); ++at) {
      const std::string& name = body_.output(at).name();
      const std::optional<int64_t> axis = axis_of(name);
      if (at < states_ && axis != link.inputs[at]) return std::nullopt;
      const bool is_shifted =
          axis && at >= states_ &&
          *axis >= checked_axis(listed_int(it_.node, "scan_output_axes", at - states_), scope_.fact(name).rank() + 1);
      link.outputs.push_back(axis.value_or(-1) + (is_shifted ? 1 : 0));
    }
    return link;
  }

  Visit& it_;
  const GraphProto& body_;
  Scope scope_;
  int states_;
  std::unordered_map<std::string, int64_t> axes_;
};

/// An output that time does not reach has the axis -1.
std::optional<AxisLink> link_along_time(Visit& it) {
  if (is_op(it.node, "Scan")) return ScanBody(it).link();
  for (int at = 0; at < it.node.input_size(); ++at) {
    const Sequence* sequence = it.sequence(at);
    if (sequence == nullptr) continue;
    return is_layer(it.node) ? link_of_layer(it.node, at, sequence->axis)
                             : link_of(it.node, it.flow.whole, at, sequence->axis);
  }
  return std::nullopt;
}

}  // namespace

void stepwise(Visit& it) {
  const std::optional<AxisLink> link = link_along_time(it);
  if (!link) fail("it may read all steps at once, and there is no rule to compute it piece by piece");
  refuse_frozen_factors(it);
  const Sequences operands = in_step(it, link->inputs);
  Sequence result = operands.begin()->second;
  result.repeats = std::ranges::all_of(operands, [](const auto& operand) { return operand.second.repeats; });
  std::map<int, Value> steps = pieces_of(it, operands);
  // The steps before the real ones hold anything, which must not make the node fail.
  const bool divides = is_any_op(it.node, {"Div", "Mod"});
  const bool may_fail = divides || is_any_op(it.node, {"Gather", "GatherElements", "ScatterElements"});
  if (may_fail && operands.contains(1) && !is_floating(it.fact(1).type)) {
    steps[1] = real_steps_or(it, operands.at(1), it.f.number(it.fact(1).type, divides ? 1 : 0));
  }
  const Values pieces = it.run(it.node, steps);
  const Values pasts = result.lead > 0 ? it.run(it.node, pasts_of(it, operands)) : Values(pieces.size());
  for (int at = 0; at < it.node.output_size(); ++at) {
    result.piece = pieces[at].name;
    result.past = pasts[at].name;
    result.axis = link->outputs[at];
    if (result.axis < 0) {
      it.give_steady(at, pieces[at]);
    } else {
      it.give(at, result);
    }
  }
}

}  // namespace scanify::stream
