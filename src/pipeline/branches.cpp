#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {
namespace {

/// An input of one element is most likely what picks a branch.
std::string flags_to_pick_a_branch(const GraphProto& graph) {
  std::vector<std::string> flags;
  for (const ValueInfoProto& input : graph.input()) {
    const Fact fact = declared_fact(input);
    if (fact.shape && product_of(*fact.shape) == 1) {
      flags.push_back(fmt::format("--set {}=VALUE", printable(input.name())));
    }
  }
  return flags.empty() ? "--set INPUT=VALUE" : fmt::to_string(fmt::join(flags, " or "));
}

}  // namespace

void require_valid_branches(Editor& editor) {
  if (!has_op(editor.graph().node(), "If")) return;
  const auto check = [&](const Site& site) {
    const std::optional<std::string> fault =
        site.location.ends_with("_branch") ? shape_fault(site.node, site.graph) : std::nullopt;
    if (!fault) return;
    fail(
        "{} {} in {} does not fit the given sizes, so the result would not load; if an input picks the branch, fix "
        "that too, with {}\n  {}",
        printable(site.node.op_type()), quote(label_of(site.node)), printable(site.location),
        flags_to_pick_a_branch(editor.graph()), *fault);
  };
  visit_nodes(editor, check, kTrustOnlyFixedSizes);
}

}  // namespace scanify
