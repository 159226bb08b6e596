#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "src/advice/control_inputs.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {

void require_valid_branches(Editor& editor, const Model& original) {
  // The original's If may be gone by now, and one from a function may have come in.
  if (!has_op(original.proto.graph().node(), "If") && !has_op(editor.graph().node(), "If")) return;
  const auto check = [&](const Site& site) {
    // Every node counts, since a branch that the sizes decide has become part of the graph around it.
    const std::optional<std::string> fault = shape_fault(site.node, site.graph);
    if (!fault) return;
    const std::string flags = site.location.find("_branch") != std::string::npos ? flags_to_pick_branches(editor) : "";
    fail("{}{} does not fit the given sizes, so the result would not load: {}\n  {}", node_text(site.node),
         site.location.empty() ? "" : " in " + printable(site.location), *fault,
         flags.empty() ? "Give --dim or --shape the sizes that the model was made for."
                       : "An input picks the branch, so fix that too: " + flags);
  };
  visit_nodes(editor, check, kTrustOnlyFixedSizes);
}

}  // namespace scanify
