#include "onnx_rewrite/graph/node.hpp"
#include "src/pipeline/steps.hpp"
#include "src/scan/unroll.hpp"

namespace scanify {
namespace {

/// Holds the number of a report entry. Unlike a name, it survives when the body around the Scan is copied.
constexpr const char* kMark = "scanify.entry";

}  // namespace

void mark_for_unrolling(Nodes& nodes, Job& job) {
  for (NodeProto& node : nodes) {
    if (!is_op(node, "Scan") || find_attribute(node, kMark) != nullptr) continue;
    set_attribute(node, int_attr(kMark, std::ssize(job.ledger.draft().nodes) - 1));
  }
}

void unroll_scans(Job& job) {
  if (job.options.to != Form::unroll) return;
  std::vector<NodeReport>& entries = job.ledger.draft().nodes;
  Unroller unroll;
  const auto rewrite = [&](const Site& site) -> std::optional<Nodes> {
    const int64_t number = int_attribute(site.node, kMark, -1);
    if (number < 0 || number >= std::ssize(entries)) return std::nullopt;
    NodeReport& entry = entries[number];
    try {
      Nodes nodes = unroll(site);
      if (entry.outcome == Outcome::scan) entry.outcome = Outcome::unrolled;
      return nodes;
    } catch (const Fault& fault) {
      entry.outcome = Outcome::refused;
      entry.reason = fault.what();
      return std::nullopt;
    }
  };
  // A wrong length makes the unrolled model fail loudly, so a declared one is good enough.
  Scope scope(job.editor, Scope::Declarations::believed);
  rewrite_nodes(scope, rewrite);
}

}  // namespace scanify
