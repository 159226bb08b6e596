// Nodes that add steps before or after a sequence.
#include <algorithm>

#include "onnx_rewrite/analysis/axes.hpp"
#include "onnx_rewrite/operators/pad.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

Value padding_in_front(StreamedNode& op, const Sequence& sequence, int64_t count) {
  const std::string mode = string_attribute(op.node, "mode", "constant");
  if (mode == "constant") {
    return input_of(op.node, 2).empty() ? op.f.number(op.fact(0).type, 0) : op.steady(2);
  }
  if (mode != "edge" && mode != "reflect") fail("it fills the first steps from the last, in mode {}", quote(mode));
  const bool reflects = mode == "reflect";
  const OrDeclined<Value> first = reflects ? first_steps(op, sequence, 1, count + 1) : first_steps(op, sequence, 0, 1);
  if (!first) fail("{}; a longer chunk, fixed with --dim, would hold that", first.declined().reason);
  return reflects ? op.f.reverse(*first, sequence.axis) : *first;
}

}  // namespace

bool pad(StreamedNode& op) {
  std::optional<Sizes> pads = pads_of(op.node, op.flow.whole);
  if (op.sequence(0) == nullptr || !pads) return false;
  Sequence sequence = *op.sequence(0);
  const int64_t before = checked_steps(std::exchange((*pads)[sequence.axis], 0));
  const int64_t after = checked_steps(std::exchange((*pads)[sequence.axis + op.fact(0).rank()], 0));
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
  const Value front = before > 0 ? padding_in_front(op, sequence, before) : Value();
  op.give(0, with_end(op, with_front(op, sequence, before, front), after));
  return true;
}

bool concat(StreamedNode& op) {
  const int64_t axis = int_attribute(op.node, "axis", 0);
  int place = 0;
  while (place < op.node.input_size() && op.sequence_along(place, axis) == nullptr) ++place;
  if (place == op.node.input_size()) return false;

  Sequence sequence = *op.sequence(place);
  for (int at = place - 1; at >= 0; --at) {
    const Value front = op.steady(at);
    sequence = with_front(op, sequence, checked_steps(op.fact(at).dim(axis)), front);
  }
  for (int at = place + 1; at < op.node.input_size(); ++at) {
    if (op.sequence(at) != nullptr) fail("it puts one sequence after the end of another");
    sequence = with_end(op, sequence, checked_steps(op.fact(at).dim(axis)));
  }
  op.give(0, sequence);
  return true;
}

}  // namespace scanify::stream
