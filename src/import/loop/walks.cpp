#include "src/import/loop/walks.hpp"

#include <algorithm>
#include <numeric>

#include "onnx_rewrite/analysis/lists.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "src/scan/body.hpp"

namespace scanify {
namespace {

/// For a node whose second operand is the step's number.
std::optional<Walk> walk_of(const NodeProto& node, Scope& body) {
  const std::optional<Sizes> index = body.fact(node.input(1)).shape;
  if (index != Sizes() && index != Sizes{1}) return std::nullopt;
  if (is_op(node, "Gather")) return Walk{node.input(0), int_attribute(node, "axis", 0), index != Sizes()};
  const std::optional<StepList> list = is_op(node, "SequenceAt") ? read_step_list(node.input(0), body) : std::nullopt;
  return list ? std::optional(Walk{list->whole, list->axis, list->keeps_axis}) : std::nullopt;
}

}  // namespace

OrDeclined<Walks> find_walks(const Scan& scan, const Counters& counters, Scope& body) {
  const NameSet varying = varying_names(scan);
  Walks walks;
  for (const NodeProto& node : scan.body) {
    const auto index = counters.find(input_of(node, 1));
    if (index == counters.end() || index->second != 0 || varying.contains(node.input(0))) continue;
    std::optional<Walk> walk = walk_of(node, body);
    if (!walk) continue;
    const Fact whole = body.fact(walk->whole);
    if (!whole.shape) return decline("the shape of {}, which it walks, is unknown", quote(walk->whole));
    walk->axis = checked_axis(walk->axis, whole.rank());
    walks[output_of(node, 0)] = *walk;
  }
  if (walks.empty()) return decline("no Gather or SequenceAt in it reads a tensor step by step from the start");
  return walks;
}

void walks_to_inputs(const Walks& walks, Scan& scan, NodeFactory& outer) {
  std::map<std::pair<std::string, int64_t>, std::string> steps;
  for (const auto& [output, walk] : walks) {
    std::string& step = steps[{walk.whole, walk.axis}];
    if (!step.empty()) continue;
    step = outer.fresh("input");
    const Fact fact = outer.scope().fact(walk.whole);
    Ints order(fact.rank());
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin(), order.begin() + walk.axis, order.begin() + walk.axis + 1);
    const std::string whole = walk.axis == 0 ? walk.whole : outer.transpose(outer.value(walk.whole), order).name;
    scan.inputs.insert(scan.inputs.begin(), {.whole = whole, .step = step, .fact = fact.step(walk.axis)});
  }
  rewrite_body(scan, outer, [&](const Site& site, NodeFactory& f) -> std::optional<Values> {
    const auto found = walks.find(output_of(site.node, 0));
    if (found == walks.end()) return std::nullopt;
    const Walk& walk = found->second;
    const Value step = f.value(steps[{walk.whole, walk.axis}]);
    return Values{walk.keeps_axis ? f.unsqueeze(step, {walk.axis}) : step};
  });
}

}  // namespace scanify
