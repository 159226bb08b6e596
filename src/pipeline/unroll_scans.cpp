#include "onnx_rewrite/analysis/infer.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "src/pipeline/steps.hpp"
#include "src/scan/unroll.hpp"

namespace scanify {
namespace {

/// Holds the number of a report entry. Unlike a name, it survives when the body around the Scan is copied.
constexpr const char* kMark = "scanify.entry";

/// The lengths that the Scans have if value_info is right. A wrong one makes the unrolled model fail loudly, which does
/// not hold for any other declared size.
std::unordered_map<const NodeProto*, int64_t> declared_lengths(Job& job) {
  std::unordered_map<const NodeProto*, int64_t> lengths;
  Scope scope(job.editor, &job.dims);
  rewrite_nodes(scope, [&](const Site& site) {
    if (find_attribute(site.node, kMark) == nullptr) return std::nullopt;
    try {
      lengths[&site.node] = scan_length(site.node, site.scope);
    } catch (const Fault&) {
      lengths[&site.node] = kUnknown;  // Unrolling reports what is wrong with it.
    }
    return std::nullopt;
  });
  return lengths;
}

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
  const auto lengths = declared_lengths(job);
  Unroller unroll;
  const auto rewrite = [&](const Site& site) -> std::optional<Nodes> {
    const int64_t number = int_attribute(site.node, kMark, -1);
    if (number < 0 || number >= std::ssize(entries)) return std::nullopt;
    NodeReport& entry = entries[number];
    try {
      const int64_t declared = lengths.at(&site.node);
      const bool is_inferred = is_known(scan_length(site.node, site.scope));
      Nodes nodes = unroll(site, declared);
      if (!is_inferred) {
        job.ledger.warn(entry.name, cat("unrolled for the ", counted(declared, "step"),
                                        " that value_info declares, which could not be confirmed"));
      }
      if (entry.outcome == Outcome::scan) entry.outcome = Outcome::unrolled;
      return nodes;
    } catch (const Fault& fault) {
      entry.outcome = Outcome::refused;
      entry.reason = fault.what();
      return std::nullopt;
    }
  };
  rewrite_nodes(job.editor, rewrite);
}

}  // namespace scanify
