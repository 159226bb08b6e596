// Nodes for which time is one more batch axis.
#include <algorithm>
#include <cmath>

#include "src/import/recurrent_axes.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

/// The steps outside the sequence hold anything, which must not make the node fail as an index or a divisor.
void guard_integers(StreamedNode& op, Sequences& operands) {
  const bool divides = is_any_op(op.node, {"Div", "Mod"});
  const bool may_fail = divides || is_any_op(op.node, {"Gather", "GatherElements", "ScatterElements"});
  if (!may_fail || !operands.contains(1) || is_floating(op.fact(1).type)) return;
  const Ends ends{.start = true, .end = !op.lengths.ends_with_a_chunk()};
  operands[1] = filled(op, operands[1], ends, op.f.number(op.fact(1).type, divides ? 1 : 0));
  for (auto& [place, operand] : operands) operand = delayed(op, operand, operands[1].lead);
}

}  // namespace

void stepwise(StreamedNode& op) {
  OperandAxes axes(op.node.input_size());
  for (int at = 0; at < op.node.input_size(); ++at) {
    if (const Sequence* sequence = op.sequence(at)) axes[at] = sequence->axis;
  }
  const std::optional<AxisLink> link = link_along({op.node, op.flow.whole}, axes);
  if (!link) fail("it may read all steps at once, and there is no rule to compute it chunk by chunk");
  Sequences operands = in_step(op, link->inputs);
  guard_integers(op, operands);
  Sequence result = operands.begin()->second;
  for (const auto& [place, operand] : operands) {
    result.repeats = result.repeats && operand.repeats;
    result.is_finite = result.is_finite && operand.is_finite;
  }
  std::map<int, Value> steps = chunks_of(op, operands);
  for (int at = 0; at < op.node.input_size(); ++at) {
    if (units_to_wait_for(op.node.input(at), op.flow) == 0) continue;
    steps[at] = op.f.value(op.node.input(at));
    result.repeats = result.is_finite = false;
  }
  const Values chunks = op.run(op.node, steps);
  const Values prefixes = result.lead > 0 ? op.run(op.node, prefixes_of(op, operands)) : Values(chunks.size());
  for (int at = 0; at < op.node.output_size(); ++at) {
    result.chunk = chunks[at].name;
    result.prefix = prefixes[at].name;
    result.axis = link->outputs[at];
    if (result.axis < 0) {
      op.give_steady(at, chunks[at]);
    } else {
      op.give(at, result);
    }
  }
}

}  // namespace scanify::stream
