#include "src/scan/scan.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "src/scan/body.hpp"
#include "src/target/onnxruntime/operators.hpp"

namespace scanify {
namespace {

/// Whether the input is a list of step numbers, or of other integers that are the same in each run.
bool numbers_the_steps(const Scan::ScannedTensor& input, Scope& scope) {
  if (input.fact.type != Type::int64 && input.fact.type != Type::int32) return false;
  for (std::string name = input.whole; !scope.constant(name);) {
    const NodeProto* node = scope.producer(name);
    if (node == nullptr || !only_moves_elements(*node))
      return node != nullptr && is_any_op(*node, {"Range", "NonZero"});
    name = input_of(*node, 0);
  }
  return true;
}

}  // namespace

Obstacle Scan::why_not_streamable(Scope& scope) const {
  if (needs_whole_sequence) return needs_whole_sequence;
  if (std::ranges::any_of(inputs, &ScannedTensor::backward) || std::ranges::any_of(outputs, &ScannedTensor::backward)) {
    return decline("it runs backward, so it needs steps that are yet to come");
  }
  const auto is_numbering = [&](const ScannedTensor& input) { return numbers_the_steps(input, scope); };
  if (std::ranges::all_of(inputs, is_numbering)) return decline("it reads no sequence that could be cut into pieces");
  const NameSet read = read_names(*this);
  if (std::ranges::any_of(
          inputs, [&](const ScannedTensor& input) { return is_numbering(input) && read.contains(input.step); })) {
    return decline("it computes with the number of the step, which would start again with each piece");
  }
  return std::nullopt;
}

std::vector<OuterState> Scan::outer_states() const {
  std::vector<OuterState> outer;
  for (const State& state : states) outer.push_back(state.outer);
  return outer;
}

Value Scan::set_initial_state(size_t state, const Value& start, bool broadcasts, NodeFactory& f) {
  State& own = states[state];
  const bool changes_type = own.outer.fact.type != own.fact.type;
  Value initial = changes_type ? f.cast(start, own.fact.type) : start;
  if (own.outer_axis) initial = f.squeeze(initial, *own.outer_axis);
  if (broadcasts) initial = for_onnxruntime::broadcast_like(initial, f.value(own.initial), f);
  own.initial = initial.name;
  own.outer.start = start.name;

  if (own.last.empty()) own.last = f.promise("last", own.fact).name;
  Value last = f.value(own.last);
  f.replace_uses(own.last_or_zeros, last);  // A batch entry of length 0 may have had steps in earlier pieces.
  if (own.outer_axis) last = f.unsqueeze(last, {*own.outer_axis});
  return changes_type ? f.cast(last, own.outer.fact.type) : last;
}

}  // namespace scanify
