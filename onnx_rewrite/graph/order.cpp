#include "onnx_rewrite/graph/order.hpp"

#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/walk.hpp"

namespace onnx_rewrite {
namespace {

/// For each node, the nodes whose outputs it reads.
std::vector<std::vector<int>> dependencies(const GraphProto& graph) {
  constexpr int kGiven = -1;
  std::unordered_map<std::string, int> producers;
  for (const auto& input : graph.input()) producers[input.name()] = kGiven;
  for (const auto& initializer : graph.initializer()) producers[initializer.name()] = kGiven;
  for (int index = 0; index < graph.node_size(); ++index) {
    for (const std::string& output : graph.node(index).output()) {
      if (!output.empty() && !producers.emplace(output, index).second) {
        fail("the value {} is defined twice; export the model again", quote(output));
      }
    }
  }
  std::vector<std::vector<int>> needs(graph.node_size());
  for (int index = 0; index < graph.node_size(); ++index) {
    for (const std::string& name : reads(graph.node(index))) {
      const auto found = producers.find(name);
      if (found != producers.end() && found->second != kGiven) needs[index].push_back(found->second);
    }
  }
  return needs;
}

void sort_graph(GraphProto& graph, int depth) {
  if (depth > kMaxNesting) fail("the model's graphs are nested more than {} deep", kMaxNesting);
  for (NodeProto& node : *graph.mutable_node()) {
    for (GraphProto* inner : subgraphs(node)) sort_graph(*inner, depth + 1);
  }
  enum class Mark : uint8_t { waiting, open, placed };
  std::vector<std::vector<int>> needs = dependencies(graph);
  std::vector<Mark> marks(needs.size(), Mark::waiting);
  Nodes sorted;
  for (int root = 0; root < graph.node_size(); ++root) {
    for (std::vector<int> path{root}; marks[root] != Mark::placed;) {
      const int index = path.back();
      marks[index] = Mark::open;
      if (needs[index].empty()) {
        marks[index] = Mark::placed;
        sorted.Add(std::move(*graph.mutable_node(index)));
        path.pop_back();
        continue;
      }
      const int next = needs[index].back();
      needs[index].pop_back();
      if (marks[next] == Mark::open) {
        fail("the graph has a cycle through node {}; export the model again", quote(label_of(graph.node(next))));
      }
      if (marks[next] == Mark::waiting) path.push_back(next);
    }
  }
  graph.mutable_node()->Swap(&sorted);
}

}  // namespace

void sort_nodes(GraphProto& graph) { sort_graph(graph, 0); }

}  // namespace onnx_rewrite
