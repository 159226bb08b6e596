#include "src/scan/scan.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "src/scan/body.hpp"
#include "src/target/onnxruntime/operators.hpp"

namespace scanify {
namespace {

/// Whether the value is a constant that is not all zeros, at most rearranged.
bool is_stored_table(std::string name, Scope& scope) {
  for (const NodeProto* node = nullptr; !scope.constant(name); name = input_of(*node, 0)) {
    node = scope.producer(name);
    if (node == nullptr || !keeps_elements_in_order(*node)) return false;
  }
  return !is_zeros(name, scope);
}

/// Whether the steps of the input differ, and only by their place in the sequence: it comes from step numbers or a
/// stored table, and from no data that the model is fed.
bool depends_only_on_position(const Scan::ScannedTensor& input, Scope& scope) {
  bool counts = false;
  NameSet seen;
  for (std::vector<std::string> pending{input.whole}; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(name).second || scope.constant(name)) continue;
    const NodeProto* node = scope.producer(name);
    if (node == nullptr || !subgraphs(*node).empty()) return false;
    counts = counts || is_any_op(*node, {"CumSum", "NonZero", "Range"});
    if (!is_any_op(*node, {"Shape", "Size"})) {
      for_each_read(*node, [&](const std::string& read) { pending.push_back(read); });
    }
  }
  return counts || is_stored_table(input.whole, scope);
}

}  // namespace

Fact Scan::fact_of_all_steps(const ScannedTensor& tensor) const {
  Fact fact{.type = tensor.fact.type, .shape = tensor.fact.shape, .runtimes_disagree = tensor.fact.runtimes_disagree};
  if (fact.shape) fact.shape->insert(fact.shape->begin(), steps);
  return fact;
}

Obstacle Scan::why_not_streamable(Scope& scope) const {
  if (needs_whole_sequence) return needs_whole_sequence;
  if (std::ranges::any_of(inputs, &ScannedTensor::backward) || std::ranges::any_of(outputs, &ScannedTensor::backward)) {
    return decline("it runs backward, so it needs steps that are yet to come");
  }
  const auto is_positional = [&](const ScannedTensor& input) { return depends_only_on_position(input, scope); };

  const NameSet read = read_names(*this);
  if (std::ranges::any_of(
          inputs, [&](const ScannedTensor& input) { return read.contains(input.step) && is_positional(input); })) {
    return decline("it depends on the number of the step, which would start again with each piece");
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
