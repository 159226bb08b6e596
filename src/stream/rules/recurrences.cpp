// Layers and Scans that run along time. Each stays the node it is, and starts from where the last chunk left it.
#include <algorithm>

#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/import/import_scan.hpp"
#include "src/import/layer/layer.hpp"
#include "src/state/states.hpp"
#include "src/stream/rules/rules.hpp"
#include "src/target/safe_operators.hpp"

namespace scanify::stream {
namespace {

struct RecurrentNode {
  NodeProto node;
  std::vector<std::optional<int64_t>> input_axes;  // The operands that it iterates over have one.
  std::map<int, int64_t> output_axes;
  std::vector<NodeState> states;
  /// Runs the node on a chunk that may start with steps that are none of the whole value, and must not touch the
  /// states.
  Values (*run_on_real_steps)(StreamedNode&, const RecurrentNode&, const Sequence& timing,
                              std::map<int, Value> operands);
};

void stream_recurrence(StreamedNode& op, RecurrentNode recurrent) {
  Sequences inputs = in_step(op, recurrent.input_axes);
  for (const NodeState& state : recurrent.states) {
    if (op.flow.whole.is_read(output_of(op.node, state.output))) {
      for (auto& [place, input] : inputs) input = aligned_with_input(op, input);
    }
    if (output_of(op.node, state.output).empty()) set_output(recurrent.node, state.output, op.f.fresh(state.name));
  }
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
  const Values chunks =
      result.lead < 0 ? recurrent.run_on_real_steps(op, recurrent, result, operands) : op.run(recurrent.node, operands);

  for (size_t at = 0; at < carried.size(); ++at) {
    const int output = recurrent.states[at].output;
    op.flow.states.keep(carried[at], chunks[output]);
    op.give_so_far(output, chunks[output]);
  }
  for (const auto& [output, axis] : recurrent.output_axes) {
    result.chunk = chunks[output].name;
    result.prefix = result.lead > 0 ? prefixes[output].name : "";
    result.axis = axis;
    op.give(output, result);
  }
}

/// Moves the real steps to the front, where `sequence_lens` can pick them, and the results back.
Values layer_on_real_steps(StreamedNode& op, const RecurrentNode& layer, const Sequence& timing,
                           std::map<int, Value> operands) {
  NodeFactory& f = op.f;
  const Value steps = op.lengths.measured(op.lengths.chunk_steps(timing));
  const Value is_real = is_real_step(op, {.rate = timing.rate, .lead = timing.lead}, 1);
  const Value real = f.reduce("ReduceSum", f.cast(is_real, Type::int64), {0});
  const Value has_any = f.op("Greater", {real, f.ints({0})});
  const auto rolled = [&](const Value& data, const Value& by) {
    const Value places = f.count_to(steps) + by;
    return f.gather(data, f.op("Where", {f.op("Less", {places, steps}), places, places - steps}), timing.axis);
  };
  operands[0] = rolled(operands[0], steps - real);
  const Value length = f.cast(f.op("Where", {has_any, real, f.ints({1})}), Type::int32);
  operands[kLengthsInput] = op.lengths.expanded(length, {op.fact(0).dim(1 - timing.axis)});

  Values results = op.run(layer.node, operands);
  if (results[0]) results[0] = rolled(results[0], real);
  for (const NodeState& state : layer.states) {
    results[state.output] = for_onnxruntime::where(has_any, results[state.output], operands[state.input], f);
  }
  return results;
}

/// The Scan gets one more input, which tells its body to keep the states.
Values scan_on_real_steps(StreamedNode& op, const RecurrentNode& scan, const Sequence& timing,
                          std::map<int, Value> operands) {
  NodeProto node = scan.node;
  GraphProto& body = *subgraphs(node).at(0);
  NodeFactory inside = op.f.body();
  const Fact flag{Type::boolean, Sizes()};
  const Value is_real = inside.promise("is_real", flag);
  *body.add_input() = declare(is_real.name, flag);
  for (const NodeState& state : scan.states) {
    const Value current = inside.value(body.input(state.input).name());
    const Value next = inside.value(body.output(state.output).name());
    inside.scope().assume(next.name, {state.fact.type});
    body.mutable_output(state.output)->set_name(for_onnxruntime::where(is_real, next, current, inside).name);
  }
  body.mutable_node()->MergeFrom(inside.take_body());

  set_attribute(node, int_attr("num_scan_inputs", int_attribute(node, "num_scan_inputs", 0) + 1));
  remove_attribute(node, "scan_input_directions");
  if (std::optional<Ints> axes = ints_attribute(node, "scan_input_axes")) {
    axes->push_back(0);
    set_attribute(node, ints_attr("scan_input_axes", *axes));
  }
  operands[node.input_size()] = is_real_step(op, {.rate = timing.rate, .lead = timing.lead}, 1);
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
  if (layer.direction != "forward") fail("it is {}, so it reads to the end of the sequence", layer.direction);

  RecurrentNode recurrent{op.node, {axis}, {{0, axis}}, states_of(op.node, op.flow.whole), layer_on_real_steps};
  if (!layer.lengths.empty()) {
    if (!all_lengths_are(op.lengths.whole_size(*op.sequence(0)), layer.lengths, op.flow.whole)) {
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
  RecurrentNode recurrent{.node = op.node, .run_on_real_steps = scan_on_real_steps};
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
