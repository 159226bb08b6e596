// Nodes for which time is one more batch axis.
#include <algorithm>
#include <cmath>

#include "src/import/recurrent_axes.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {

void stepwise(StreamedNode& op) {
  OperandAxes axes(op.node.input_size());
  for (int at = 0; at < op.node.input_size(); ++at) {
    if (const Sequence* sequence = op.sequence(at)) axes[at] = sequence->axis;
  }
  const std::optional<AxisLink> link = link_along({op.node, op.flow.whole}, axes);
  if (!link) fail("it may read all steps at once, and there is no rule to compute it chunk by chunk");
  const Sequences operands = in_step(op, link->inputs);
  Sequence result = operands.begin()->second;
  result.repeats = std::ranges::all_of(operands, [](const auto& operand) { return operand.second.repeats; });
  std::map<int, Value> steps = chunks_of(op, operands);
  // The steps before the real ones hold anything, which must not make the node fail.
  const bool divides = is_any_op(op.node, {"Div", "Mod"});
  const bool may_fail = divides || is_any_op(op.node, {"Gather", "GatherElements", "ScatterElements"});
  if (may_fail && operands.contains(1) && !is_floating(op.fact(1).type)) {
    steps[1] = real_steps_or(op, operands.at(1), op.f.number(op.fact(1).type, divides ? 1 : 0));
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
