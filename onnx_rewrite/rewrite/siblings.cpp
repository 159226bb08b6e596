#include "onnx_rewrite/rewrite/siblings.hpp"

#include <algorithm>

namespace onnx_rewrite {
namespace {

using IsCandidate = std::function<bool(const NodeProto&)>;

std::vector<Siblings> by_depth(const Nodes& nodes, const IsCandidate& is_candidate) {
  std::vector<Siblings> groups;
  NameMap<size_t> candidates_before(nodes.size());
  for (const NodeProto& node : nodes) {
    size_t depth = 0;
    for_each_read(node, [&](const std::string& name) {
      if (const size_t* before = candidates_before.find(name)) depth = std::max(depth, *before);
    });
    if (is_candidate(node)) {
      groups.resize(std::max(groups.size(), depth + 1));
      groups[depth++].push_back(&node);
    }
    for (const std::string& output : node.output()) {
      if (depth > 0 && !output.empty()) candidates_before[output] = depth;
    }
  }
  return groups;
}

/// This is much cheaper than making a Graph.
bool has_siblings(const GraphProto& graph, const IsCandidate& is_candidate) {
  const auto has_some_inside = [&](const NodeProto& node) {
    return std::ranges::any_of(subgraphs(node),
                               [&](const GraphProto* inner) { return has_siblings(*inner, is_candidate); });
  };
  const bool has_some =
      std::ranges::count_if(graph.node(), is_candidate) > 1 &&
      std::ranges::any_of(by_depth(graph.node(), is_candidate), [](const Siblings& each) { return each.size() > 1; });
  return has_some || std::ranges::any_of(graph.node(), has_some_inside);
}

void rewrite_siblings_in(Graph& graph, GraphProto& proto, const IsCandidate& is_candidate, const JoinSiblings& join) {
  for (NodeProto& node : *proto.mutable_node()) {
    for (GraphProto* subgraph : subgraphs(node)) {
      if (!has_siblings(*subgraph, is_candidate)) continue;
      Graph inner(graph, node, *subgraph);
      rewrite_siblings_in(inner, *subgraph, is_candidate, join);
    }
  }
  std::vector<Joined> all;
  std::unordered_set<const NodeProto*> replaced;
  for (const Siblings& siblings : by_depth(proto.node(), is_candidate)) {
    if (siblings.size() < 2) continue;
    for (Joined& joined : join(siblings, graph)) {
      replaced.insert(joined.nodes.begin(), joined.nodes.end());
      all.push_back(std::move(joined));
    }
  }
  if (all.empty()) return;
  for (Joined& joined : all) graph.add(std::move(joined.patch));
  graph.rewrite(
      [&](const Site& site) { return replaced.contains(&site.node) ? std::optional(Patch()) : std::nullopt; });
}

}  // namespace

void rewrite_siblings(Editor& editor, const IsCandidate& is_candidate, const JoinSiblings& join) {
  if (!has_siblings(editor.graph(), is_candidate)) return;
  Graph main(editor, kTrustOnlyFixedSizes);
  rewrite_siblings_in(main, editor.graph(), is_candidate, join);
}

}  // namespace onnx_rewrite
