// Nodes that add steps before or after a sequence.
#include <algorithm>

#include "onnx_rewrite/analysis/axes.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

Value padding_in_front(Visit& it, const Sequence& sequence, int64_t count) {
  const std::string mode = string_attribute(it.node, "mode", "constant");
  if (mode == "constant") {
    return input_of(it.node, 2).empty() ? it.f.number(it.fact(0).type, 0) : it.steady(2);
  }
  if (mode != "edge" && mode != "reflect") fail("it fills the first steps from the last, in mode {}", quote(mode));
  const bool reflects = mode == "reflect";
  const OrDeclined<Value> first = reflects ? first_steps(it, sequence, 1, count + 1) : first_steps(it, sequence, 0, 1);
  if (!first) fail("{}; a longer piece, fixed with --dim, would hold that", first.declined().reason);
  return reflects ? it.f.reverse(*first, sequence.axis) : *first;
}

}  // namespace

bool pad(Visit& it) {
  std::optional<Sizes> pads = pads_of(it.node, it.flow.whole);
  if (it.sequence(0) == nullptr || !pads) return false;
  Sequence sequence = *it.sequence(0);
  const int64_t before = checked_steps(std::exchange((*pads)[sequence.axis], 0));
  const int64_t after = checked_steps(std::exchange((*pads)[sequence.axis + it.fact(0).rank()], 0));
  if (std::ranges::any_of(*pads, [&](const Size& size) { return it.lengths.varies(size); })) {
    fail("it pads another axis by an amount that depends on the length");
  }
  if (*pads != Sizes(pads->size(), 0)) {
    NodeProto across = it.node;
    if (across.input_size() > 3) across.mutable_input()->RemoveLast();  // The pads are now for all axes.
    sequence = mapped(it, sequence, [&](const Value& data, const Size& /*steps*/) {
      return it.run(across, {{0, data}, {1, it.lengths.measured(*pads)}})[0];
    });
  }
  const Value front = before > 0 ? padding_in_front(it, sequence, before) : Value();
  it.give(0, with_end(it, with_front(it, sequence, before, front), after));
  return true;
}

bool concat(Visit& it) {
  const int64_t axis = int_attribute(it.node, "axis", 0);
  int place = 0;
  while (place < it.node.input_size() && it.sequence_along(place, axis) == nullptr) ++place;
  if (place == it.node.input_size()) return false;

  Sequence sequence = *it.sequence(place);
  for (int at = place - 1; at >= 0; --at) {
    const Value front = it.steady(at);
    sequence = with_front(it, sequence, checked_steps(it.fact(at).dim(axis)), front);
  }
  for (int at = place + 1; at < it.node.input_size(); ++at) {
    if (it.sequence(at) != nullptr) fail("it puts one sequence after the end of another");
    sequence = with_end(it, sequence, checked_steps(it.fact(at).dim(axis)));
  }
  it.give(0, sequence);
  return true;
}

}  // namespace scanify::stream
