#include <set>

#include "onnx_rewrite/graph/node.hpp"
#include "src/pipeline/marks.hpp"
#include "src/pipeline/steps.hpp"

namespace scanify {

void report_removed(Job& job) {
  const Nodes& nodes = job.editor.graph().node();
  std::set<std::optional<size_t>> marks;
  for_each_node(nodes, [&](const NodeProto& node) { marks.insert(marked_entry(node)); });

  std::vector<NodeReport>& entries = job.ledger.draft().nodes;
  NameSet missing;  // Of the main graph's kept nodes, which have no mark.
  for (const NodeReport& entry : entries) {
    if (entry.outcome == Outcome::kept && entry.location.empty()) missing.insert(entry.name);
  }
  for (const NodeProto& node : nodes) missing.erase(label_of(node));

  for (size_t at = 0; at < entries.size(); ++at) {
    NodeReport& entry = entries[at];
    const bool is_gone =
        entry.outcome == Outcome::scan ? !marks.contains(at) : entry.location.empty() && missing.contains(entry.name);
    if (!is_gone) continue;
    entry.outcome = Outcome::removed;
    entry.reason = "no output depends on it";
    entry.quantized = false;
  }
}

}  // namespace scanify
