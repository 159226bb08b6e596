// Layers and Scans that run along time. Each stays the node it is, and starts from where the last chunk left it.
#include <algorithm>

#include "src/advice/flags.hpp"
#include "src/import/import_scan.hpp"
#include "src/import/layer/layer.hpp"
#include "src/stream/rules/held_states.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

struct RecurrentNode {
  NodeProto node;
  std::vector<std::optional<int64_t>> input_axes;  // The operands that it iterates over have one.
  std::map<int, int64_t> output_axes;
  std::vector<NodeState> states;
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
  std::map<int, States::Carried> carried;  // The key is the output that has the last value.
  for (const NodeState& state : recurrent.states) {
    Value& start = operands[state.input] = result.lead > 0 ? prefixes[state.output] : op.steady(state.input);
    if (op.flow.own_states.is_continued(input_of(op.node, state.input))) continue;
    carried[state.output] = op.flow.states.carry(label_of(op.node), state.name, state.fact, start);
    start = carried[state.output].before;
  }
  const Values chunks = run_on_steps_inside(op, recurrent.node, recurrent.states, result, ends, operands);

  for (const auto& [output, state] : carried) op.flow.states.keep(state, chunks[output]);
  for (const NodeState& state : recurrent.states) op.give_so_far(state.output, chunks[state.output], &result);
  for (const auto& [output, axis] : recurrent.output_axes) {
    result.chunk = chunks[output].name;
    result.prefix = result.lead > 0 ? prefixes[output].name : "";
    result.axis = axis;
    op.give(output, result);
  }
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
    const bool has_a_front = op.flow.whole.producer(op.node.input(0)) != nullptr;
    fail(
        "it is {}, so even its first step needs the end of the sequence. Train it with a forward layer, or run the "
        "model on overlapping windows, which is not exact{}",
        layer.direction == "reverse" ? "a reverse layer" : layer.direction,
        has_a_front ? ". Or stream only the part before it, with " + flag_text("outputs", op.node.input(0)) : "");
  }

  RecurrentNode recurrent{op.node, {axis}, {{0, axis}}, states_of(op.node, op.flow.whole)};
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
  RecurrentNode recurrent{.node = op.node};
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
