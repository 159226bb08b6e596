// The pass that makes one node of emitted nodes which do not depend on each other: of Scans, and of the two directions
// of a layer.

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/passes/declarations.hpp"
#include "src/emit/emit_scan.hpp"
#include "src/emit/native/bidirectional.hpp"
#include "src/import/import_scan.hpp"
#include "src/import/recurrence.hpp"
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

bool runs_them_all(const Target& target, Nodes nodes, Graph& around) {
  bool runs = true;
  Graph(around, nodes, {}).rewrite_nested([&](const Site& site) {
    runs = runs && !target.obstacle(site.node, site.graph);
    return std::nullopt;
  });
  return runs;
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
    if (!job.target || runs_them_all(*job.target, patch.nodes, graph)) joined.push_back({group, std::move(patch)});
  }
  return joined;
}

void report_joined(const Joined& joined, Job& job) {
  const std::string label = label_of(*std::ranges::find_if(joined.patch.nodes, is_recurrence));
  for (const NodeProto* node : joined.nodes) {
    for (const size_t place : job.entries_of(*node)) {
      job.report.draft().nodes[place].merged = true;
      job.entries_by_new_node.emplace(label, place);
    }
  }
  if (is_layer(*joined.nodes[0])) job.new_layers.insert(label);
  job.has_merged_nodes = true;
}

void join_new_nodes(const std::function<bool(const NodeProto&)>& is_of_its_kind, const JoinSiblings& join, Job& job) {
  const auto may_change = [&](size_t place) {
    const NodeReport& entry = job.report.draft().nodes[place];
    return !job.kept.contains(entry) && !entry.quantized;
  };
  const auto is_candidate = [&](const NodeProto& node) {
    return is_of_its_kind(node) && !job.kept.contains(node) && std::ranges::any_of(job.entries_of(node), may_change);
  };
  rewrite_siblings(job.editor, is_candidate, [&](const Siblings& nodes, Graph& graph) {
    std::vector<Joined> joined = join(nodes, graph);
    for (const Joined& each : joined) report_joined(each, job);
    return joined;
  });
}

}  // namespace

void merge_side_by_side(Job& job) {
  if (job.entries_by_new_node.size() < 2) return;
  const auto directions = [&](const Siblings& nodes, Graph& graph) {
    return native::join_directions(nodes, graph, std::bind_front(&Job::why_not_native, &job));
  };
  const auto scans = [&](const Siblings& nodes, Graph& graph) { return merge_scans(nodes, graph, job); };
  const auto is_new_layer = [&](const NodeProto& node) {
    return is_layer(node) && job.new_layers.contains(job.editor.names().original(label_of(node)));
  };
  if (!job.new_layers.empty()) join_new_nodes(is_new_layer, directions, job);
  if (job.form == Form::scan) join_new_nodes([](const NodeProto& node) { return is_op(node, "Scan"); }, scans, job);
  // A reversal is then a Gather that goes by a Shape, into which ONNX Runtime folds what value_info declares.
  if (job.has_merged_nodes && job.editor.opset() < 10) clear_unconfirmed_sizes(job.editor);
}

}  // namespace scanify
