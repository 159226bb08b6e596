#include "onnx_rewrite/graph/order.hpp"

#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/graph/name_map.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/walk.hpp"

namespace onnx_rewrite {
namespace {

[[noreturn]] void fail_on_second_definition(const std::string& name) {
  fail("the value {} is defined twice; export the model again", quote(name));
}

/// Lists for each node the nodes whose outputs it reads.
std::vector<std::vector<int>> dependencies(const Nodes& nodes) {
  NameMap<int> producers(nodes.size());
  for (int index = 0; index < nodes.size(); ++index) {
    for (const std::string& output : nodes[index].output()) {
      if (!output.empty() && !producers.insert(output, index).second) fail_on_second_definition(output);
    }
  }
  std::vector<std::vector<int>> needs(nodes.size());
  for (int index = 0; index < nodes.size(); ++index) {
    for_each_read(nodes[index], [&](const std::string& name) {
      if (const int* producer = producers.find(name)) needs[index].push_back(*producer);
    });
  }
  return needs;
}

}  // namespace

void sort_nodes(GraphProto& graph, int deepest) {
  if (deepest < 0) fail("the model's graphs are nested more than {} deep", kMaxNesting);
  std::unordered_set<std::string_view> given;
  for (const auto& input : graph.input()) given.insert(input.name());
  for (const auto& initializer : graph.initializer()) given.insert(initializer.name());
  for (NodeProto& node : *graph.mutable_node()) {
    for (const std::string& output : node.output()) {
      if (!output.empty() && given.contains(output)) fail_on_second_definition(output);
    }
    for (GraphProto* inner : subgraphs(node)) sort_nodes(*inner, deepest - 1);
  }
  sort_nodes(*graph.mutable_node());
}

void require_no_read_into_a_subgraph(const GraphProto& main) {
  const std::vector<std::string> names = defined_names(main);
  const std::unordered_set<std::string_view> defined(names.begin(), names.end());
  NameSet undefined;
  for (const NodeProto& node : main.node()) {
    for_each_read(node, [&](const std::string& name) {
      if (!defined.contains(name)) undefined.insert(name);
    });
  }
  if (undefined.empty()) return;
  for_each_node(main.node(), [&](const NodeProto& node) {
    for (const GraphProto* inner : subgraphs(node)) {
      for (const std::string& name : defined_names(*inner)) {
        if (!undefined.contains(name)) continue;
        fail("the value {} is read outside the subgraph that defines it; export the model again", quote(name));
      }
    }
  });
}

void sort_nodes(Nodes& nodes) {
  enum class Mark : uint8_t { waiting, open, placed };
  std::vector<std::vector<int>> needs = dependencies(nodes);
  std::vector<Mark> marks(needs.size(), Mark::waiting);
  std::vector<NodeProto*> sorted;
  for (int root = 0; root < nodes.size(); ++root) {
    for (std::vector<int> path{root}; marks[root] != Mark::placed;) {
      const int index = path.back();
      marks[index] = Mark::open;
      if (needs[index].empty()) {
        marks[index] = Mark::placed;
        sorted.push_back(&nodes[index]);
        path.pop_back();
        continue;
      }
      const int next = needs[index].back();
      needs[index].pop_back();
      if (marks[next] == Mark::open) {
        fail("the graph has a cycle through node {}; export the model again", quote(label_of(nodes[next])));
      }
      if (marks[next] == Mark::waiting) path.push_back(next);
    }
  }
  std::copy(sorted.begin(), sorted.end(), nodes.pointer_begin());  // NOLINT(modernize-use-ranges): too old an iterator
}

}  // namespace onnx_rewrite
