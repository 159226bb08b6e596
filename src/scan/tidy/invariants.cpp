#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "src/scan/body.hpp"
#include "src/scan/tidy/tidy.hpp"

namespace scanify {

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
