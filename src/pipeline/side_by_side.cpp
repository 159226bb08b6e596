// The pass that makes one node of emitted nodes which do not depend on each other: of Scans, and of the two directions
// of a layer.

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "src/emit/emit_scan.hpp"
#include "src/emit/native/bidirectional.hpp"
#include "src/import/import_scan.hpp"
#include "src/pipeline/job.hpp"
#include "src/scan/merge/merge.hpp"

namespace scanify {
namespace {

Scan scan_of(const NodeProto& node, Graph& graph, NodeFactory& f) { return import_scan({node, graph, "", false}, f); }

/// In the order of their first members.
std::vector<Siblings> groups_to_merge(const Siblings& nodes, Graph& graph) {
  std::vector<Siblings> groups;
  std::map<BodyPattern, size_t> open_groups;
  for (const NodeProto* node : nodes) {
    NodeFactory trial(graph, "trial");
    Scan scan = scan_of(*node, graph, trial);
    const size_t most = most_to_merge(scan, graph);
    const std::optional<BodyPattern> pattern = most > 1 ? pattern_of(scan, trial) : std::nullopt;
    if (!pattern) continue;
    const auto [open, is_new] = open_groups.try_emplace(*pattern, groups.size());
    Siblings& group = is_new ? groups.emplace_back() : groups[open->second];
    group.push_back(node);
    if (group.size() == most) open_groups.erase(open);
  }
  std::erase_if(groups, [](const Siblings& group) { return group.size() < 2; });
  return groups;
}

bool may_all_be_in_result(Nodes nodes, Graph& around, const Job& job) {
  bool may = true;
  Graph(around, nodes, {}).rewrite_nested([&](const Site& site) {
    may = may && !(job.target && job.target->obstacle(site.node, site.graph));
    return std::nullopt;
  });
  return may;
}

std::vector<Joined> merge_scans(const Siblings& nodes, Graph& graph, const Job& job) {
  std::vector<Joined> joined;
  for (const Siblings& group : groups_to_merge(nodes, graph)) {
    NodeFactory f(graph, group[0]->name().substr(0, group[0]->name().rfind('/')) + "/merged");
    std::vector<Scan> scans;
    for (const NodeProto* node : group) {
      NodeFactory own = f.section(std::to_string(scans.size()));
      scans.push_back(scan_of(*node, graph, own));
    }
    emit_scan(merged(std::move(scans), f), f);
    Patch patch = f.take_patch();
    if (!job.target || may_all_be_in_result(patch.nodes, graph, job)) joined.push_back({group, std::move(patch)});
  }
  return joined;
}

}  // namespace

bool merge_side_by_side(Job& job) {
  const auto entries_of = [&](const NodeProto& node) {
    return job.entries_by_new_node.equal_range(job.editor.names().original(label_of(node)));
  };
  bool has_merged = false;
  const auto merge = [&](bool (*is_of_its_kind)(const NodeProto&), const JoinSiblings& join) {
    const auto is_candidate = [&](const NodeProto& node) {
      if (!is_of_its_kind(node)) return false;
      const auto [first, end] = entries_of(node);
      return first != end && !job.kept.contains(job.report.draft().nodes[first->second]) &&
             !job.report.draft().nodes[first->second].quantized;
    };
    rewrite_siblings(job.editor, is_candidate, [&](const Siblings& nodes, Graph& graph) {
      std::vector<Joined> joined = join(nodes, graph);
      for (const Joined& each : joined) {
        for (const NodeProto* node : each.nodes)
          job.report.draft().nodes[entries_of(*node).first->second].merged = true;
      }
      has_merged = has_merged || !joined.empty();
      return joined;
    });
  };
  if (job.entries_by_new_node.size() < 2) return false;
  if (job.has_new_layers) {
    merge(is_layer, [&](const Siblings& nodes, Graph& graph) {
      return native::join_directions(nodes, graph, std::bind_front(&Job::why_not_native, &job));
    });
  }
  if (job.form == Form::scan) {
    merge([](const NodeProto& node) { return is_op(node, "Scan"); },
          [&](const Siblings& nodes, Graph& graph) { return merge_scans(nodes, graph, job); });
  }
  return has_merged;
}

}  // namespace scanify
