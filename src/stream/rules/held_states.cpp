#include "src/stream/rules/held_states.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/import/layer/layer.hpp"
#include "src/target/safe_operators.hpp"

namespace scanify::stream {
namespace {

/// A sigmoid is 0 or 1 in float32 this far from zero.
constexpr double kSaturated = 30;

/// One more input channel of a layer, which closes the gate that lets the input into a state.
struct HoldingChannel {
  Tensor weights;  // These are the layer's own, and the channel's.
  double value = 0;
};

double largest_magnitude_in(const Tensor& tensor) {
  double largest = 0;
  for (const double each : to_reals(tensor)) largest = std::max(largest, std::abs(each));
  return largest;
}

/// It gives nothing unless a closed gate keeps the states at their start. They must be zeros, so that the gate sees
/// only its bias and the channel.
std::optional<HoldingChannel> holding_channel(const NodeProto& node, Scope& scope) {
  const Layer layer = read_layer(node, scope, true);
  const auto is_zero = [&](const std::string& state) { return is_zeros(state, scope); };
  const bool has_plain_gates = layer.cell != Cell::rnn && !layer.clip && find_attribute(node, "activations") == nullptr;
  if (!has_plain_gates || layer.type != Type::float32 || !std::ranges::all_of(layer.initial_states, is_zero)) {
    return std::nullopt;
  }
  const std::optional<Tensor> w = scope.stored(layer.w);
  const std::optional<Tensor> bias = layer.bias.empty() ? scalar(layer.type, 0) : scope.constant(layer.bias);
  if (!w || !bias || !all_finite(*bias)) return std::nullopt;

  // The value is large, and the weight is like the others, so that the layer can still be quantized.
  const double weight = std::clamp(largest_magnitude_in(*w) / 2, 0.01, 1.0);
  // The first gate is a GRU's update gate, which keeps the state at 1, and an LSTM's input gate, which does so at 0.
  const int64_t rows = w->shape().at(1);
  std::vector<double> column(rows / layer.gates(), layer.cell == Cell::gru ? weight : -weight);
  column.resize(rows);
  return HoldingChannel{onnx_rewrite::concat({*w, real_tensor(layer.type, column, {1, rows, 1})}, 2),
                        (kSaturated + (2 * largest_magnitude_in(*bias))) / weight};
}

/// Any runtime can do this, since it takes nothing but floats.
Values layer_held_by_a_channel(StreamedNode& op, const NodeProto& layer, const HoldingChannel& channel,
                               const Sequence& data, std::map<int, Value> operands) {
  NodeFactory& f = op.f;
  const Ends start{.start = true};
  const Value outside = f.number(Type::float32, 1) - op.flow.masks.inside_as(Type::float32, data, start);
  Sizes shape = f.fact(operands[0]).shape.value_or(Sizes(3));
  shape.back() = 1;
  const Value steps = f.value(filled(op, data, start, f.number(Type::float32, 0)).chunk);
  operands[0] = f.concat({steps, op.lengths.expanded(outside * f.number(Type::float32, channel.value), shape)}, 2);
  operands[1] = f.constant(channel.weights, "W");
  return op.run(layer, operands);
}

/// Moves the steps that are inside to the front, where `sequence_lens` can pick them, and the results back.
Values layer_held_by_its_lengths(StreamedNode& op, const NodeProto& layer, const std::vector<NodeState>& states,
                                 const Sequence& timing, Ends ends, std::map<int, Value> operands) {
  NodeFactory& f = op.f;
  const Value steps = op.lengths.measured(op.lengths.chunk_steps(timing));
  const StepsInside inside = steps_inside(op, timing, ends);
  const Value has_any = f.op("Greater", {inside.count, f.ints({0})});
  const auto rolled = [&](const Value& data, const Value& by) {
    const Value places = f.count_to(steps) + by;
    return f.gather(data, f.op("Where", {f.op("Less", {places, steps}), places, places - steps}), timing.axis);
  };
  operands[0] = rolled(operands[0], inside.first);
  const Value length = f.cast(f.op("Where", {has_any, inside.count, f.ints({1})}), Type::int32);
  operands[kLengthsInput] = op.lengths.expanded(length, {op.fact(0).dim(1 - timing.axis)});

  Values results = op.run(layer, operands);
  if (results[0]) results[0] = rolled(results[0], steps - inside.first);
  for (const NodeState& state : states) {
    results[state.output] = for_onnxruntime::where(has_any, results[state.output], operands[state.input], f);
  }
  return results;
}

/// The Scan gets one more input, which tells its body to keep the states.
Values scan_held_by_a_flag(StreamedNode& op, NodeProto node, const std::vector<NodeState>& states,
                           const Sequence& timing, Ends ends, std::map<int, Value> operands) {
  GraphProto& body = *subgraphs(node).at(0);
  NodeFactory inside = op.f.body();
  const Fact flag{Type::boolean, Sizes()};
  const Value is_inside = inside.promise("is_inside", flag);
  *body.add_input() = declare(is_inside.name, flag);
  for (const NodeState& state : states) {
    const Value current = inside.value(body.input(state.input).name());
    const Value next = inside.value(body.output(state.output).name());
    inside.scope().assume(next.name, {state.fact.type});
    body.mutable_output(state.output)->set_name(for_onnxruntime::where(is_inside, next, current, inside).name);
  }
  body.mutable_node()->MergeFrom(inside.take_body());

  set_attribute(node, int_attr("num_scan_inputs", int_attribute(node, "num_scan_inputs", 0) + 1));
  remove_attribute(node, "scan_input_directions");
  if (std::optional<Ints> axes = ints_attribute(node, "scan_input_axes")) {
    axes->push_back(0);
    set_attribute(node, ints_attr("scan_input_axes", *axes));
  }
  operands[node.input_size()] = mask_as(Type::boolean, op.flow.masks.inside(timing, ends), op.f);
  return op.run(node, operands);
}

}  // namespace

Values run_on_steps_inside(StreamedNode& op, const NodeProto& node, const std::vector<NodeState>& states,
                           const Sequence& data, Ends ends, std::map<int, Value> operands) {
  const Ends open = op.flow.masks.open_ends(data, ends);
  if (!open.start && !open.end) return op.run(node, operands);
  if (!is_layer(node)) return scan_held_by_a_flag(op, node, states, data, open, std::move(operands));
  const bool may_widen = !open.end && op.flow.request.means.may_widen_layers;
  const std::optional<HoldingChannel> channel = may_widen ? holding_channel(op.node, op.flow.whole) : std::nullopt;
  return channel ? layer_held_by_a_channel(op, node, *channel, data, std::move(operands))
                 : layer_held_by_its_lengths(op, node, states, data, open, std::move(operands));
}

}  // namespace scanify::stream
