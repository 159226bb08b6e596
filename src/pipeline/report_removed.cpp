#include "onnx_rewrite/graph/node.hpp"
#include "src/import/recurrence.hpp"
#include "src/pipeline/job.hpp"

namespace scanify {

void report_removed(Job& job) {
  std::vector<NodeReport>& entries = job.report.draft().nodes;
  const Nodes& nodes = job.editor.graph().node();
  std::vector<bool> has_new_nodes(entries.size());
  auto unseen = job.entries_by_new_node;
  for_each_node(nodes, [&](const NodeProto& node) {
    if (!job.unrolls() && !job.target && !is_recurrence(node)) return;
    const auto [first, end] = unseen.equal_range(job.editor.names().original(label_of(node)));
    for (auto entry = first; entry != end; ++entry) has_new_nodes[entry->second] = true;
    unseen.erase(first, end);
  });
  NameSet in_main_graph;
  for (const NodeProto& node : nodes) {
    if (is_recurrence(node)) in_main_graph.insert(label_of(node));
  }

  for (size_t at = 0; at < entries.size(); ++at) {
    NodeReport& entry = entries[at];
    const bool may_be_itself =
        !job.replaced_entries.contains(at) && (!entry.location.empty() || in_main_graph.contains(entry.name));
    if (has_new_nodes[at] || may_be_itself) continue;
    entry.outcome = Outcome::removed;
    entry.reason = "no output depends on it";
    entry.quantized = false;
    entry.native_op.clear();
  }
}

}  // namespace scanify
