// Layers and Scans that run along time. Each stays the node it is, and starts from where the last piece left it.
#include <algorithm>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/import/layer/layer.hpp"
#include "src/stream/frozen_constants.hpp"
#include "src/stream/rules/rules.hpp"
#include "src/target/onnxruntime/operators.hpp"

namespace scanify::stream {
namespace {

struct RecurrentNode {
  struct State {
    std::string name;
    Fact fact;
    int input;
    int output;
  };

  NodeProto node;
  std::vector<std::optional<int64_t>> input_axes;  // Of the operands that it walks.
  std::map<int, int64_t> output_axes;
  std::vector<State> states;
  /// Runs the node on a piece that may start with steps that are none of the whole value, and must not touch the
  /// states.
  Values (*run_on_real_steps)(Visit&, const RecurrentNode&, const Sequence& timing, std::map<int, Value> operands);
};

void stream_recurrence(Visit& it, RecurrentNode recurrent) {
  Sequences inputs = in_step(it, recurrent.input_axes);
  for (const RecurrentNode::State& state : recurrent.states) {
    if (it.flow.whole.is_read(output_of(it.node, state.output))) {
      for (auto& [place, input] : inputs) input = up_to_date(it, input);
    }
    if (output_of(it.node, state.output).empty()) set_output(recurrent.node, state.output, it.f.fresh(state.name));
  }
  Sequence result = inputs.begin()->second;
  require_plain_axis(result);
  result.repeats = false;

  const Values pasts = result.lead > 0 ? it.run_on_past(recurrent.node, pasts_of(it, inputs)) : Values();
  std::map<int, Value> operands = pieces_of(it, inputs);
  std::vector<States::Carried> carried;
  for (const RecurrentNode::State& state : recurrent.states) {
    const Value start = result.lead > 0 ? pasts[state.output] : it.steady(state.input);
    operands[state.input] =
        carried.emplace_back(it.flow.states.carry(label_of(it.node), state.name, state.fact, start)).before;
  }
  const Values pieces =
      result.lead < 0 ? recurrent.run_on_real_steps(it, recurrent, result, operands) : it.run(recurrent.node, operands);

  for (size_t at = 0; at < carried.size(); ++at) {
    const int output = recurrent.states[at].output;
    it.flow.states.keep(carried[at], pieces[output]);
    it.give_so_far(output, pieces[output]);
  }
  for (const auto& [output, axis] : recurrent.output_axes) {
    result.piece = pieces[output].name;
    result.past = result.lead > 0 ? pasts[output].name : "";
    result.axis = axis;
    it.give(output, result);
  }
}

/// Moves the real steps to the front, where `sequence_lens` can pick them, and the results back.
Values layer_on_real_steps(Visit& it, const RecurrentNode& layer, const Sequence& timing,
                           std::map<int, Value> operands) {
  NodeFactory& f = it.f;
  const Value steps = it.lengths.measured(it.lengths.piece_steps(timing));
  const Value is_real = is_real_step(it, {.rate = timing.rate, .lead = timing.lead}, 1);
  const Value real = f.reduce("ReduceSum", f.cast(is_real, Type::int64), {0});
  const Value has_any = f.op("Greater", {real, f.ints({0})});
  const auto rolled = [&](const Value& data, const Value& by) {
    const Value places = f.count_to(steps) + by;
    return f.gather(data, f.op("Where", {f.op("Less", {places, steps}), places, places - steps}), timing.axis);
  };
  operands[0] = rolled(operands[0], steps - real);
  const Value length = f.cast(f.op("Where", {has_any, real, f.ints({1})}), Type::int32);
  operands[kLengthsInput] = it.lengths.expanded(length, {it.fact(0).dim(1 - timing.axis)});

  Values results = it.run(layer.node, operands);
  if (results[0]) results[0] = rolled(results[0], real);
  for (const RecurrentNode::State& state : layer.states) {
    results[state.output] = for_onnxruntime::where(has_any, results[state.output], operands[state.input], f);
  }
  return results;
}

/// The Scan gets one more input, which tells its body to keep the states.
Values scan_on_real_steps(Visit& it, const RecurrentNode& scan, const Sequence& timing, std::map<int, Value> operands) {
  NodeProto node = scan.node;
  GraphProto& body = *subgraphs(node).at(0);
  NodeFactory inside = it.f.body();
  const Fact flag{Type::boolean, Sizes()};
  const Value is_real = inside.promise("is_real", flag);
  *body.add_input() = declare(is_real.name, flag);
  for (const RecurrentNode::State& state : scan.states) {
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
  operands[node.input_size()] = is_real_step(it, {.rate = timing.rate, .lead = timing.lead}, 1);
  return it.run(node, operands);
}

/// Whether each element is the length of the sequence, as exporters write `sequence_lens` for a batch with no padding.
bool holds_the_length(Visit& it, std::string name, const Sequence& sequence) {
  const auto is_length = [&](const Size& size) {
    return size == it.lengths.whole_size(sequence) || (is_known(size) && size == it.traced_size(0, sequence.axis));
  };
  for (const NodeProto* node = nullptr; !it.flow.fact(name).content && !it.flow.whole.constant(name);
       name = input_of(*node, 0)) {
    node = it.flow.whole.producer(name);
    if (node != nullptr && is_op(*node, "Mul")) {
      const auto is_ones = [&](int side) {
        const std::optional<Tensor> row = repeated_constant(input_of(*node, side), it.flow.whole);
        return row && to_reals(*row) == std::vector<double>(row->size(), 1);
      };
      return is_ones(0) ? holds_the_length(it, input_of(*node, 1), sequence)
                        : is_ones(1) && holds_the_length(it, input_of(*node, 0), sequence);
    }
    if (node == nullptr || !only_moves_elements(*node)) return false;
  }
  const std::optional<Tensor> constant = it.flow.whole.constant(name);
  return std::ranges::all_of(constant ? sizes_of(to_ints(*constant)) : it.flow.fact(name).content.value_or(Sizes(1)),
                             is_length);
}

}  // namespace

bool recurrent_layer(Visit& it) {
  if (is_8_bit_lstm(it.node)) {
    fail("it scales its input by the largest of all steps; stream the model before it is quantized");
  }
  const int64_t axis = int_attribute(it.node, "layout", 0) != 0 ? 1 : 0;
  if (it.sequence_along(0, axis) == nullptr) return false;
  const Layer layer = read_layer(it.node, it.flow.whole, true);
  if (layer.direction != "forward") fail("it is {}, so it reads to the end of the sequence", layer.direction);

  RecurrentNode recurrent{it.node, {axis}, {{0, axis}}, {}, layer_on_real_steps};
  if (!layer.lengths.empty()) {
    if (!holds_the_length(it, layer.lengths, *it.sequence(0))) {
      fail("its sequence_lens count the steps of the whole sequence; export it without them");
    }
    recurrent.node.set_input(kLengthsInput, "");
  }
  for (int at = 0; at < std::ssize(layer.initial_states); ++at) {
    recurrent.states.push_back(
        {state_name(at), outer_state(layer, at, it.flow.whole).fact, kFirstStateInput + at, kFirstStateOutput + at});
  }
  stream_recurrence(it, std::move(recurrent));
  return true;
}

bool scan(Visit& it) {
  const GraphProto& body = graph_attribute(it.node, "body");
  const int64_t scanned = int_attribute(it.node, "num_scan_inputs", 0);
  if (scanned < 1 || scanned > it.node.input_size() || body.input_size() != it.node.input_size() ||
      body.output_size() != it.node.output_size() || body.output_size() < it.node.input_size() - scanned) {
    fail("its body does not fit its inputs and outputs");
  }
  const int states = it.node.input_size() - static_cast<int>(scanned);
  RecurrentNode recurrent{.node = it.node, .run_on_real_steps = scan_on_real_steps};
  recurrent.input_axes.resize(states);
  bool walks_time = false;
  for (int at = states; at < it.node.input_size(); ++at) {
    const int64_t axis = listed_int(it.node, "scan_input_axes", at - states);
    if (it.fact(at).rank() < 0) fail("the shape of {} cannot be worked out", quote(it.node.input(at)));
    recurrent.input_axes.emplace_back(checked_axis(axis, it.fact(at).rank()));
    walks_time = walks_time || it.sequence_along(at, axis) != nullptr;
  }
  if (!walks_time) return false;
  refuse_frozen_factors(it);
  for (const char* name : {"scan_input_directions", "scan_output_directions"}) {
    const Ints directions = ints_attribute(it.node, name).value_or(Ints());
    if (std::ranges::any_of(directions, [](int64_t direction) { return direction != 0; })) {
      fail("it runs backward, so it reads to the end of the sequence");
    }
  }
  for (int at = 0; at < states; ++at) {
    const Fact fact = it.fact(at);
    recurrent.states.push_back(
        {it.f.editor().names().original(body.input(at).name()), {fact.type, fact.shape}, at, at});
  }
  for (int at = states; at < it.node.output_size(); ++at) {
    const int64_t axis = listed_int(it.node, "scan_output_axes", at - states);
    recurrent.output_axes[at] = axis < 0 ? checked_axis(axis, it.flow.whole.fact(it.node.output(at)).rank()) : axis;
  }
  stream_recurrence(it, std::move(recurrent));
  return true;
}

}  // namespace scanify::stream
