// Nodes that add steps before or after a sequence.
#include <algorithm>

#include "onnx_rewrite/analysis/axes.hpp"
#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/operators/pad.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

Sequence padded_in_its_mode(StreamedNode& op, Sequence sequence, int64_t before, const Size& after) {
  // No chunk of a causal stream reaches the padding at the end.
  const bool fills_end = op.lengths.range_of(after).second > 0 && !op.lengths.ends_with_a_chunk();
  if (before <= 0 && !fills_end) return padded(op, sequence, before, after);
  const std::string mode = string_attribute(op.node, "mode", "constant");
  if (mode == "constant") {
    const Value filler = input_of(op.node, 2).empty() ? op.f.number(op.fact(0).type, 0) : op.steady(2);
    return padded(op, sequence, before, after, filler);
  }
  if (mode != "edge" && mode != "reflect") fail("it fills each end from the other one, in mode {}", quote(mode));
  const bool reflects = mode == "reflect";
  sequence = fills_end ? with_copied_end(op, sequence, after, reflects) : padded(op, sequence, 0, after);
  return before > 0 ? with_copied_front(op, sequence, {before, reflects}) : padded(op, sequence, before, 0);
}

/// The number that an operand is filled with. It is absent if the operand has others too.
Value only_number_in(StreamedNode& op, int operand) {
  const std::string& name = op.node.input(operand);
  if (is_zeros(name, op.flow.whole)) return op.f.number(op.fact(operand).type, 0);
  const std::optional<Tensor> constant = repeated_constant(name, op.flow.whole);
  const std::vector<double> numbers =
      constant && is_floating(constant->type()) ? to_reals(*constant) : std::vector<double>();
  const bool is_filled = !numbers.empty() && std::ranges::count(numbers, numbers[0]) == std::ssize(numbers);
  return is_filled ? op.f.number(op.fact(operand).type, numbers[0]) : Value();
}

Sequence with_operand_in_front(StreamedNode& op, Sequence sequence, int operand) {
  const int64_t count = checked_steps(op.lengths.make_constant(op.fact(operand).dim(sequence.axis)));
  if (const Value filler = only_number_in(op, operand)) return padded(op, sequence, count, 0, filler);
  const int64_t units = units_to_wait_for(op.node.input(operand), op.flow);
  if (units == 0) return with_front(op, sequence, op.steady(operand), count);
  sequence = delayed(op, sequence, ((1 - units) * sequence.rate) - count);
  return with_front(op, sequence, op.f.value(op.node.input(operand)), count);
}

Sequence with_operand_at_the_end(StreamedNode& op, Sequence sequence, int operand) {
  if (op.sequence(operand) != nullptr) fail("it puts one sequence after the end of another");
  const Size count = op.fact(operand).dim(sequence.axis);
  const Value filler = only_number_in(op, operand);
  if (filler || op.lengths.ends_with_a_chunk()) return padded(op, sequence, 0, count, filler);
  if (const SoFar* so_far = op.flow.so_far(op.node.input(operand))) {
    // The step after the last must not come out before the operand, such as a copy of the last step, is final.
    int64_t lead = sequence.lead;
    for (const auto& [input_length, length] : op.lengths.admitted_values(sequence.length)) {
      lead = std::min(lead, length - (floor_div(input_length + so_far->flush - 1, op.lengths.unit()) * sequence.rate));
    }
    sequence = delayed(op, sequence, lead);
  }
  return with_end(op, sequence, op.f.value(op.node.input(operand)), checked_steps(op.lengths.make_constant(count)));
}

}  // namespace

bool pad(StreamedNode& op) {
  std::optional<Sizes> pads = pads_of(op.node, op.flow.whole);
  if (op.sequence(0) == nullptr || !pads) return false;
  Sequence sequence = *op.sequence(0);
  const int64_t before = checked_steps(op.lengths.make_constant(std::exchange((*pads)[sequence.axis], 0)));
  const Size after = std::exchange((*pads)[sequence.axis + op.fact(0).rank()], 0);
  if (std::ranges::any_of(*pads, [&](const Size& size) { return op.lengths.varies(size); })) {
    fail("it pads another axis by an amount that depends on the length");
  }
  if (*pads != Sizes(pads->size(), 0)) {
    NodeProto across = op.node;
    if (across.input_size() > 3) across.mutable_input()->RemoveLast();  // The pads are now for all axes.
    sequence = mapped(op, sequence, [&](const Value& data, const Size& /*steps*/) {
      return op.run(across, {{0, data}, {1, op.lengths.measured(*pads)}})[0];
    });
  }
  op.give(0, padded_in_its_mode(op, sequence, before, after));
  return true;
}

bool concat(StreamedNode& op) {
  const int64_t axis = int_attribute(op.node, "axis", 0);
  int place = 0;
  while (place < op.node.input_size() && op.sequence_along(place, axis) == nullptr) ++place;
  if (place == op.node.input_size()) return false;

  Sequence sequence = *op.sequence(place);
  for (int at = place - 1; at >= 0; --at) sequence = with_operand_in_front(op, sequence, at);
  for (int at = place + 1; at < op.node.input_size(); ++at) sequence = with_operand_at_the_end(op, sequence, at);
  op.give(0, sequence);
  return true;
}

}  // namespace scanify::stream
