#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "src/advice/control_inputs.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {

void require_valid_branches(Editor& editor) {
  if (!has_op(editor.graph().node(), "If")) return;
  const auto check = [&](const Site& site) {
    const std::optional<std::string> fault =
        site.location.ends_with("_branch") ? shape_fault(site.node, site.graph) : std::nullopt;
    if (!fault) return;
    const std::string flags = flags_to_pick_branches(editor);
    fail("{} {} in {} does not fit the given sizes, so the result would not load: {}\n  {}",
         printable(site.node.op_type()), quote(label_of(site.node)), printable(site.location), *fault,
         flags.empty() ? "Give sizes that fit both branches, or leave them dynamic."
                       : "An input picks the branch, so fix that too: " + flags);
  };
  visit_nodes(editor, check, kTrustOnlyFixedSizes);
}

}  // namespace scanify
