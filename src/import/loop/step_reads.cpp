#include "src/import/loop/step_reads.hpp"

#include <algorithm>
#include <numeric>

#include "onnx_rewrite/analysis/lists.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "src/scan/body.hpp"

namespace scanify {
namespace {

/// The node's second operand must be the step's number.
std::optional<StepRead> step_read_of(const NodeProto& node, Scope& body) {
  const std::optional<Sizes> index = body.fact(node.input(1)).shape;
  if (index != Sizes() && index != Sizes{1}) return std::nullopt;
  if (is_op(node, "Gather")) return StepRead{node.input(0), int_attribute(node, "axis", 0), index != Sizes()};
  const std::optional<StepList> list = is_op(node, "SequenceAt") ? read_step_list(node.input(0), body) : std::nullopt;
  return list ? std::optional(StepRead{list->whole, list->axis, list->keeps_axis}) : std::nullopt;
}

}  // namespace

OrDeclined<StepReads> find_step_reads(const Scan& scan, const Counters& counters, Scope& body) {
  const NameSet varying = varying_names(scan);
  StepReads step_reads;
  for (const NodeProto& node : scan.body) {
    const auto index = counters.find(input_of(node, 1));
    if (index == counters.end() || index->second != 0 || varying.contains(node.input(0))) continue;
    std::optional<StepRead> step_read = step_read_of(node, body);
    if (!step_read) continue;
    const Fact whole = body.fact(step_read->whole);
    if (!whole.shape) return decline("the shape of {}, which it iterates over, is unknown", quote(step_read->whole));
    step_read->axis = checked_axis(step_read->axis, whole.rank());
    step_reads[output_of(node, 0)] = *step_read;
  }
  if (step_reads.empty()) return decline("no Gather or SequenceAt in it reads a tensor step by step from the start");
  return step_reads;
}

void step_reads_to_inputs(const StepReads& step_reads, Scan& scan, NodeFactory& outer) {
  std::map<std::pair<std::string, int64_t>, std::string> steps;
  for (const auto& [output, step_read] : step_reads) {
    std::string& step = steps[{step_read.whole, step_read.axis}];
    if (!step.empty()) continue;
    step = outer.fresh("input");
    const Fact fact = outer.scope().fact(step_read.whole);
    Ints order(fact.rank());
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin(), order.begin() + step_read.axis, order.begin() + step_read.axis + 1);
    const std::string whole =
        step_read.axis == 0 ? step_read.whole : outer.transpose(outer.value(step_read.whole), order).name;
    scan.inputs.insert(scan.inputs.begin(), {.whole = whole, .step = step, .fact = fact.step(step_read.axis)});
  }
  rewrite_body(scan, outer, [&](const Site& site, NodeFactory& f) -> std::optional<Values> {
    const auto found = step_reads.find(output_of(site.node, 0));
    if (found == step_reads.end()) return std::nullopt;
    const StepRead& step_read = found->second;
    const Value step = f.value(steps[{step_read.whole, step_read.axis}]);
    return Values{step_read.keeps_axis ? f.unsqueeze(step, {step_read.axis}) : step};
  });
}

}  // namespace scanify
