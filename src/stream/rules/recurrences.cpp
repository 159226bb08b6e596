// Layers and Scans that run along time. Each stays the node it is, and starts from where the last chunk left it.
#include <algorithm>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/import/import_scan.hpp"
#include "src/import/layer/layer.hpp"
#include "src/state/states.hpp"
#include "src/stream/rules/rules.hpp"
#include "src/target/safe_operators.hpp"

namespace scanify::stream {
namespace {

/// A sigmoid is 0 or 1 in float32 this far from zero.
constexpr double kSaturated = 30;

struct RecurrentNode {
  NodeProto node;
  std::vector<std::optional<int64_t>> input_axes;  // The operands that it iterates over have one.
  std::map<int, int64_t> output_axes;
  std::vector<NodeState> states;
  /// Runs the node on a chunk with steps outside the sequence, at these ends. Those must leave the states as they are.
  Values (*run_on_steps_inside)(StreamedNode&, const RecurrentNode&, const Sequence& data, Ends ends,
                                std::map<int, Value> operands);
};

void stream_recurrence(StreamedNode& op, RecurrentNode recurrent) {
  Sequences inputs = in_step(op, recurrent.input_axes);
  Ends ends{.start = true};
  for (const NodeState& state : recurrent.states) {
    ends.end = ends.end || op.flow.whole.is_read(output_of(op.node, state.output));
    if (output_of(op.node, state.output).empty()) set_output(recurrent.node, state.output, op.f.fresh(state.name));
  }
  const int64_t certain = op.lengths.extra_steps(inputs.begin()->second);
  for (auto& [place, input] : inputs) input = ends.end ? delayed(op, input, certain) : input;
  Sequence result = inputs.begin()->second;
  require_plain_axis(result);
  result.repeats = false;

  const Values prefixes = result.lead > 0 ? op.run_on_prefix(recurrent.node, prefixes_of(op, inputs)) : Values();
  std::map<int, Value> operands = chunks_of(op, inputs);
  std::vector<States::Carried> carried;
  for (const NodeState& state : recurrent.states) {
    const Value start = result.lead > 0 ? prefixes[state.output] : op.steady(state.input);
    operands[state.input] =
        carried.emplace_back(op.flow.states.carry(label_of(op.node), state.name, state.fact, start)).before;
  }
  ends = op.flow.masks.open_ends(result, ends);
  const Values chunks = ends.start || ends.end ? recurrent.run_on_steps_inside(op, recurrent, result, ends, operands)
                                               : op.run(recurrent.node, operands);

  for (size_t at = 0; at < carried.size(); ++at) {
    const int output = recurrent.states[at].output;
    op.flow.states.keep(carried[at], chunks[output]);
    op.give_so_far(output, chunks[output], &result);
  }
  for (const auto& [output, axis] : recurrent.output_axes) {
    result.chunk = chunks[output].name;
    result.prefix = result.lead > 0 ? prefixes[output].name : "";
    result.axis = axis;
    op.give(output, result);
  }
}

/// The weights of one more input channel, which closes the gate that lets the input into a state. It is absent unless
/// that keeps the states at their start: they are zeros, so that the gate sees only its bias and the channel.
Value weights_that_hold_the_state(StreamedNode& op) {
  const Layer layer = read_layer(op.node, op.flow.whole, true);
  const auto starts_at_zeros = [&](const std::string& state) { return is_zeros(state, op.flow.whole); };
  const bool has_plain_gates =
      layer.cell != Cell::rnn && !layer.clip && find_attribute(op.node, "activations") == nullptr;
  const std::optional<Tensor> bias = layer.bias.empty() ? scalar(layer.type, 0) : op.flow.whole.constant(layer.bias);
  if (!op.flow.request.means.may_widen_layers || !has_plain_gates || !bias || !all_finite(*bias) ||
      !op.flow.whole.stored(layer.w) || layer.type != Type::float32 || !is_known(layer.hidden_size) ||
      !std::ranges::all_of(layer.initial_states, starts_at_zeros)) {
    return {};
  }
  // The first gate is a GRU's update gate, which keeps the state at 1, and an LSTM's input gate, which does so at 0.
  double weight = kSaturated;
  for (const double each : to_reals(*bias)) weight = std::max(weight, kSaturated + (2 * std::abs(each)));
  std::vector<double> weights(layer.hidden_size.number(), layer.cell == Cell::gru ? weight : -weight);
  weights.resize(weights.size() * layer.gates());
  return op.f.constant(real_tensor(layer.type, weights, {1, std::ssize(weights), 1}), "hold");
}

/// Any runtime can hold a layer with a channel, since that takes nothing but floats.
Values layer_held_by_a_channel(StreamedNode& op, const RecurrentNode& layer, const Sequence& data, const Value& weights,
                               std::map<int, Value> operands) {
  NodeFactory& f = op.f;
  const Ends start{.start = true};
  Sizes shape = f.fact(operands[0]).shape.value_or(Sizes(3));
  shape.back() = 1;
  const Value hold = f.number(Type::float32, 1) - op.flow.masks.inside_as(Type::float32, data, start);
  const Value steps = f.value(filled(op, data, start, f.number(Type::float32, 0)).chunk);
  operands[0] = f.concat({steps, op.lengths.expanded(hold, shape)}, 2);
  operands[1] = f.concat({f.folded(op.node.input(1)), weights}, 2);
  return op.run(layer.node, operands);
}

/// Moves the steps that are inside to the front, where `sequence_lens` can pick them, and the results back.
Values layer_on_steps_inside(StreamedNode& op, const RecurrentNode& layer, const Sequence& timing, Ends ends,
                             std::map<int, Value> operands) {
  if (const Value weights = ends.end ? Value() : weights_that_hold_the_state(op)) {
    return layer_held_by_a_channel(op, layer, timing, weights, std::move(operands));
  }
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

  Values results = op.run(layer.node, operands);
  if (results[0]) results[0] = rolled(results[0], steps - inside.first);
  for (const NodeState& state : layer.states) {
    results[state.output] = for_onnxruntime::where(has_any, results[state.output], operands[state.input], f);
  }
  return results;
}

/// The Scan gets one more input, which tells its body to keep the states.
Values scan_on_steps_inside(StreamedNode& op, const RecurrentNode& scan, const Sequence& timing, Ends ends,
                            std::map<int, Value> operands) {
  NodeProto node = scan.node;
  GraphProto& body = *subgraphs(node).at(0);
  NodeFactory inside = op.f.body();
  const Fact flag{Type::boolean, Sizes()};
  const Value is_inside = inside.promise("is_inside", flag);
  *body.add_input() = declare(is_inside.name, flag);
  for (const NodeState& state : scan.states) {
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
  operands[node.input_size()] = op.f.op("Greater", {op.flow.masks.inside(timing, ends), op.f.number(Type::float32, 0)});
  return op.run(node, operands);
}

}  // namespace

bool recurrent_layer(StreamedNode& op) {
  if (is_8_bit_lstm(op.node)) {
    fail("it scales its input by the largest of all steps; stream the model before it is quantized");
  }
  const int64_t axis = time_axis_of(op.node);
  if (op.sequence_along(0, axis) == nullptr) return false;
  const Layer layer = read_layer(op.node, op.flow.whole, true);
  if (layer.direction != "forward") {
    fail(
        "it is {}, so even its first step needs the end of the sequence. Stream the part before it with --outputs {}, "
        "and "
        "run the rest on the whole sequence; or run the model on windows that overlap, which only approximates it; or "
        "train it with a forward layer",
        layer.direction, printable(op.node.input(0)));
  }

  RecurrentNode recurrent{op.node, {axis}, {{0, axis}}, states_of(op.node, op.flow.whole), layer_on_steps_inside};
  if (!layer.lengths.empty()) {
    if (!all_lengths_are(op.sequence(0)->whole_size(), layer.lengths, op.flow.whole)) {
      fail("its sequence_lens count the steps of the whole sequence; export it without them");
    }
    recurrent.node.set_input(kLengthsInput, "");
  }
  stream_recurrence(op, std::move(recurrent));
  return true;
}

bool scan(StreamedNode& op) {
  const int states = count_states(op.node);
  if (op.node.output_size() < graph_attribute(op.node, "body").output_size()) {
    fail("it has fewer outputs than its body");
  }
  RecurrentNode recurrent{.node = op.node, .run_on_steps_inside = scan_on_steps_inside};
  recurrent.input_axes.resize(states);
  bool iterates_over_time = false;
  for (int at = states; at < op.node.input_size(); ++at) {
    const int64_t axis = listed_int(op.node, "scan_input_axes", at - states);
    if (op.fact(at).rank() < 0) fail("the shape of {} cannot be worked out", quote(op.node.input(at)));
    recurrent.input_axes.emplace_back(checked_axis(axis, op.fact(at).rank()));
    iterates_over_time = iterates_over_time || op.sequence_along(at, axis) != nullptr;
  }
  if (!iterates_over_time) return false;
  for (const char* name : {"scan_input_directions", "scan_output_directions"}) {
    const Ints directions = ints_attribute(op.node, name).value_or(Ints());
    if (std::ranges::any_of(directions, [](int64_t direction) { return direction != 0; })) {
      fail("it runs backward, so it reads to the end of the sequence");
    }
  }
  recurrent.states = states_of(op.node, op.flow.whole);
  for (int at = states; at < op.node.output_size(); ++at) {
    const int64_t axis = listed_int(op.node, "scan_output_axes", at - states);
    recurrent.output_axes[at] = axis < 0 ? checked_axis(axis, op.flow.whole.fact(op.node.output(at)).rank()) : axis;
  }
  stream_recurrence(op, std::move(recurrent));
  return true;
}

}  // namespace scanify::stream
