#include "onnx_rewrite/passes/simplify/no_ops.hpp"
#include "onnx_rewrite/analysis/node_view.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/scan/body.hpp"
#include "src/scan/tidy/tidy.hpp"

namespace scanify {
namespace {

/// It is null unless the node is a Squeeze of just the axes that an Unsqueeze added.
const NodeProto* undone_unsqueeze(const NodeProto& node, Scope& scope) {
  const NodeProto* before = is_op(node, "Squeeze") ? scope.producer(input_of(node, 0)) : nullptr;
  if (before == nullptr || !is_op(*before, "Unsqueeze")) return nullptr;
  const Ints axes = NodeView{node, scope}.list("axes", 1).value_or(Ints());
  return !axes.empty() && axes == NodeView{*before, scope}.list("axes", 1) ? before : nullptr;
}

}  // namespace

void bypass_no_ops(Scan& scan, NodeFactory& outer) {
  rewrite_body(scan, outer, [&](const Site& site, NodeFactory& f) -> std::optional<Values> {
    const NodeProto* source = is_a_copy(site.node, site.graph) ? &site.node : undone_unsqueeze(site.node, site.graph);
    if (source == nullptr || site.node.output().empty()) return std::nullopt;
    return Values{f.value(input_of(*source, 0))};
  });
}

void drop_unchanged_states(Scan& scan, NodeFactory& outer) {
  Renames initials;
  for (const Scan::State& state : scan.states) {
    // It may be a sequence, which Identity takes from opset 14, or an optional, from 16.
    const bool can_copy = state.last.empty() || state.fact.type != Type::unknown || outer.opset() >= 16;
    if (state.next != state.current || !can_copy) continue;
    initials[state.current] = state.initial;
    if (!state.last.empty()) outer.bind(outer.op("Identity", {outer.value(state.initial)}), state.last);
  }
  std::erase_if(scan.states, [&](const Scan::State& state) { return initials.contains(state.current); });
  Body body(scan, outer);
  for (const auto& [current, initial] : initials) body.replace_uses(current, initial);
}

}  // namespace scanify
