// The pass that makes one node of emitted nodes which do not depend on each other: of Scans, of the two directions
// of a layer, and of its groups.

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/tags.hpp"
#include "onnx_rewrite/passes/declarations.hpp"
#include "onnx_rewrite/passes/speedups/speedups.hpp"
#include "src/emit/emit_scan.hpp"
#include "src/emit/native/bidirectional.hpp"
#include "src/import/import_scan.hpp"
#include "src/import/recurrence.hpp"
#include "src/pipeline/stages.hpp"
#include "src/scan/merge/merge.hpp"

namespace scanify {
namespace {

Scan scan_of(const NodeProto& node, Graph& graph, NodeFactory& f) { return import_scan({node, graph, "", false}, f); }

/// The groups are in the order of their first members.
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

std::vector<Joined> merge_scans(const Siblings& nodes, Graph& graph, const Plan& plan) {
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
    if (!plan.has_target || runs_them_all(plan.runtime, patch.nodes, graph)) {
      joined.push_back({group, std::move(patch)});
    }
  }
  return joined;
}

/// The new node stands for all the recurrences that the old ones stood for.
void record_merge(Joined& joined, RecurrenceTable& table) {
  NodeProto& merged = *std::ranges::find_if(joined.patch.nodes, is_recurrence);
  for (const NodeProto* node : joined.nodes) {
    for (Recurrence* row : table.owners(*node)) {
      row->is_merged = true;
      add_tag(merged, row->id);
    }
  }
}

void join_siblings(Editor& editor, const std::function<bool(const NodeProto&)>& is_candidate, const JoinSiblings& join,
                   RecurrenceTable& table) {
  rewrite_siblings(editor, is_candidate, [&](const Siblings& nodes, Graph& graph) {
    std::vector<Joined> joined = join(nodes, graph);
    for (Joined& each : joined) record_merge(each, table);
    return joined;
  });
}

}  // namespace

void merge_side_by_side(Editor& editor, const Destination& destination, RecurrenceTable& table) {
  const auto directions = [&](const Siblings& nodes, Graph& graph) {
    return native::join_directions(nodes, graph, std::bind_front(&Destination::why_not_native, &destination));
  };
  if (table.any(&Recurrence::has_new_layers)) {
    join_siblings(editor, std::bind_front(&RecurrenceTable::is_new_layer, &table), directions, table);
  }

  const auto is_a_layer_as_it_was = [&](const NodeProto& node) {
    const Recurrence* row = is_layer(node) ? table.find(node) : nullptr;
    return row != nullptr && row->outcome == Outcome::native && !row->has_new_layers;
  };
  if (destination.plan.runtime.speedups.contains(Speedup::grouped_layers_as_one)) {
    join_siblings(editor, is_a_layer_as_it_was, join_grouped_layers, table);
  }

  const auto is_new_float_scan = [&](const NodeProto& node) {
    const Recurrence* row = is_op(node, "Scan") ? table.find(node) : nullptr;
    return row != nullptr && row->is_rewritten && !row->is_quantized;
  };
  const auto scans = [&](const Siblings& nodes, Graph& graph) { return merge_scans(nodes, graph, destination.plan); };
  if (destination.plan.form == Form::scan) join_siblings(editor, is_new_float_scan, scans, table);

  if (!table.any(&Recurrence::is_merged)) return;
  // A reversal is then a Gather that goes by a Shape, into which ONNX Runtime folds what value_info declares.
  if (editor.opset() < 10) clear_unconfirmed_sizes(editor);
  editor.prune();
}

}  // namespace scanify
