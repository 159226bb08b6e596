#include "onnx_rewrite/passes/idle_ceil_mode.hpp"

#include <utility>

#include "onnx_rewrite/analysis/disagreements.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"

namespace onnx_rewrite {

void remove_idle_ceil_mode(Editor& editor) {
  const auto rounds_up = [](const NodeProto& node) { return int_attribute(node, "ceil_mode", 0) != 0; };
  // Once a pool rounds down, the sizes behind it are known, and may be miscounted in their turn.
  for (bool may_go_on = any_node(editor.graph().node(), rounds_up); std::exchange(may_go_on, false);) {
    Graph(editor, kTrustOnlyFixedSizes).rewrite_nested([&](const Site& site) -> std::optional<Patch> {
      if (!runtimes_disagree_on(site.node, site.graph) || !rounds_up_in_vain(site.node, site.graph)) {
        return std::nullopt;
      }
      may_go_on = true;
      NodeProto pool = site.node;
      remove_attribute(pool, "ceil_mode");
      return patch_of(std::move(pool));
    });
  }
}

}  // namespace onnx_rewrite
