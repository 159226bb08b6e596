#include "src/fixed/needs.hpp"

#include <algorithm>
#include <ranges>

#include "onnx_rewrite/graph/node.hpp"
#include "src/fixed/operands.hpp"

namespace scanify::fixed {
namespace {

Range everything() { return Range::around_zero(INFINITY); }

/// The part of its first operand's range in which the node's result still changes.
Range range_that_matters(const NodeProto& node, Scope& scope, const Format& format) {
  if (is_op(node, "Sigmoid")) return Range::around_zero(saturation_of_sigmoid(format));
  if (is_op(node, "Tanh")) return Range::around_zero(saturation_of_sigmoid(format) / 2);
  if (is_op(node, "Relu")) return Range::between(0, INFINITY);
  if (const float alpha = float_attribute(node, "alpha", 0.2F); is_op(node, "HardSigmoid") && alpha > 0) {
    const float beta = float_attribute(node, "beta", 0.5F);
    return Range::between(-beta / alpha, (1 - beta) / alpha);
  }
  if (!is_op(node, "Clip")) return everything();
  const Range bounds = Range::between(number_in(input_of(node, 1), scope).value_or(-INFINITY),
                                      number_in(input_of(node, 2), scope).value_or(INFINITY));
  return bounds.is_empty() ? everything() : bounds;
}

bool is_a_sum(const NodeProto* node) { return node != nullptr && is_op(*node, "Add"); }

/// A partial sum need reach only so far that the last term can no longer bring the whole back into its range.
Range range_of_a_partial_sum(const Need& sum, const std::string& other, Scope& scope, const RangesByValue& known) {
  const std::optional<Tensor> constant = scope.constant(other);
  if (sum.is_carried || sum.range.is_empty() || (!constant && !known.contains(other))) return everything();
  Range more = constant ? Range::of(*constant) : known.at(other);
  more.include(0);
  return Range::between(sum.range.low - more.high, sum.range.high - more.low);
}

/// The products of the form `gate * memory` that go only into a sum. Memory is a state, or such a sum of an earlier
/// step.
struct KeptMemories {
  Renames sums_by_product;
  Renames memories_by_product;
};

KeptMemories find_kept_memories(Graph& graph, const Repetition& repetition) {
  KeptMemories found;
  NameSet memories = inputs_among(repetition.states);
  const auto is_memory = [&](const std::string& name) { return memories.contains(name); };
  for (const NodeProto& node : graph.editor().graph().node()) {
    const std::string& result = output_of(node, 0);
    if (std::ranges::any_of(moved_operands(node, graph), is_memory)) {
      memories.insert(node.output().begin(), node.output().end());
    }
    if (!is_op(node, "Mul") || graph.is_output(result)) continue;
    const std::vector<const NodeProto*> readers = graph.consumers(result);
    if (readers.size() != 1 || !is_a_sum(readers[0]) || input_of(node, 0) == input_of(node, 1)) continue;
    const std::string& sum = readers[0]->output(0);
    const auto memory = std::ranges::find_if(node.input(), [&](const std::string& name) {
      return is_memory(name) || repetition.key_of(name) == repetition.key_of(sum);
    });
    const auto varies = [&](const std::string& name) { return is_activation(name, graph); };
    if (memory == node.input().end() || !std::ranges::all_of(node.input(), varies)) continue;
    found.sums_by_product.emplace(result, sum);
    found.memories_by_product.emplace(result, *memory);
    memories.insert(sum);
  }
  return found;
}

}  // namespace

void Need::include(const Need& other) {
  range.include(other.range);
  is_carried = is_carried || other.is_carried;
  is_computed_with = is_computed_with || other.is_computed_with;
}

Needs find_needs(Graph& graph, const Repetition& repetition, const Format& format, const RangesByValue& known) {
  const GraphProto& main = graph.editor().graph();
  const KeptMemories kept = find_kept_memories(graph, repetition);
  const Need carried{.is_carried = true, .is_computed_with = true};
  const Need all{.range = everything(), .is_computed_with = true};
  Needs needs{.sums_by_product = kept.sums_by_product};

  // If a model gives only states, they are its results too.
  const bool has_results = std::ssize(repetition.states) < main.output_size();
  for (const ValueInfoProto& output : main.output()) {
    needs.by_value[output.name()] = has_results && repetition.states.contains(output.name()) ? carried : all;
  }
  for (const NodeProto& node : std::views::reverse(main.node())) {
    if (is_any_op(node, {"Shape", "Size"})) continue;
    const std::string& result = output_of(node, 0);
    const std::vector<std::string> moved = moved_operands(node, graph);
    Need passed_on;
    for (const std::string& output : node.output()) passed_on.include(needs.by_value[output]);
    for_each_read(node, [&](const std::string& name) {
      Need need = all;
      if (std::ranges::count(moved, name) > 0) {
        need = passed_on;
      } else if (kept.memories_by_product.contains(result) && kept.memories_by_product.at(result) == name) {
        need = carried;
      } else if (is_a_sum(&node) && is_a_sum(graph.producer(name))) {
        need.range = range_of_a_partial_sum(passed_on, other_operand(node, name), graph, known);
      } else if (name == input_of(node, 0)) {
        need = {.range = range_that_matters(node, graph, format), .is_computed_with = !is_op(node, "Cast")};
      }
      needs.by_value[name].include(need);
    });
  }
  return needs;
}

}  // namespace scanify::fixed
