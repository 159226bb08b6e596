#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "src/scan/body.hpp"
#include "src/scan/tidy/tidy.hpp"

namespace scanify {
namespace {

/// Whether the same inputs always give the same outputs. Of another domain's operators nothing is known.
bool is_repeatable(const NodeProto& node) {
  const auto may_vary = [](const NodeProto& each) {
    return !is_standard_domain(each.domain()) || traits_of(each).elements == Elements::random;
  };
  const auto may_vary_inside = [&](const GraphProto* graph) { return any_node(graph->node(), may_vary); };
  return !may_vary(node) && std::ranges::none_of(subgraphs(node), may_vary_inside);
}

}  // namespace

void hoist_invariants(Scan& scan, NodeFactory& outer) {
  NameSet varying = varying_names(scan);
  remove_where(scan.body, [&](const NodeProto& node) {
    const auto varies = [&](const std::string& name) { return varying.contains(name); };
    if (!is_repeatable(node) || std::ranges::any_of(reads(node), varies)) return false;
    for (const std::string& output : node.output()) varying.erase(output);
    outer.add(node);
    return true;
  });
}

void give_body_its_constants(Scan& scan, NodeFactory& outer) {
  for (NodeProto& node : scan.body) {
    for (int at = 0; at < node.input_size(); ++at) {
      const Value value = outer.folded(node.input(at));
      if (!value.constant) continue;
      // Any other large constant may be a table that the rest of the model reads too.
      const bool is_weight = at == 1 && is_any_op(node, {"MatMul", "Gemm"});
      if (is_weight || value.constant->rank() <= 1) node.set_input(at, outer.name_of(value));
    }
  }
}

}  // namespace scanify
