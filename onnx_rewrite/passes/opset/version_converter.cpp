#include "onnx_rewrite/passes/opset/version_converter.hpp"

#include <onnx/version_converter/convert.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <span>

#include "onnx_rewrite/error.hpp"

namespace onnx_rewrite {
namespace {

/// Each call of the converter takes about 10 ms to set up, and then a time that is quadratic in the nodes.
constexpr size_t kGraphsPerCall = 256;

/// ONNX's assertions start with their own file, function and condition.
std::string reason_in(std::string_view message) {
  constexpr std::string_view kEnd = "` failed: ";
  const size_t end = message.find(kEnd);
  return one_line(end == std::string_view::npos ? message : message.substr(end + kEnd.size()));
}

/// Takes `whole` apart again: each of its nodes and initializers belongs with the outputs that it leads to.
std::vector<ConvertedGraph> separated(const GraphProto& whole, std::span<const GraphProto> graphs) {
  std::vector<ConvertedGraph> parts(graphs.size());
  std::unordered_map<std::string, GraphProto*> owners;
  auto output = whole.output().begin();
  for (size_t at = 0; at < graphs.size(); ++at) {
    for (int count = 0; count < graphs[at].output_size(); ++count, ++output) {
      *parts[at].graph.add_output() = *output;
      owners[output->name()] = &parts[at].graph;
    }
  }
  for (const NodeProto& node : std::views::reverse(whole.node())) {
    const auto read = std::ranges::find_if(node.output(), [&](const auto& name) { return owners.contains(name); });
    if (read == node.output().end()) continue;
    GraphProto* owner = owners[*read];
    *owner->add_node() = node;
    for (const std::string& input : node.input()) owners[input] = owner;
    owners.erase("");
  }
  for (ConvertedGraph& part : parts) std::reverse(part.graph.mutable_node()->begin(), part.graph.mutable_node()->end());
  for (const TensorProto& tensor : whole.initializer()) {
    if (owners.contains(tensor.name())) *owners[tensor.name()]->add_initializer() = tensor;
  }
  return parts;
}

void convert_together(std::span<const GraphProto> graphs, int from, int to, std::vector<ConvertedGraph>& results) {
  ModelProto model;
  model.set_ir_version(ir_version_for(std::max(from, 9)));
  model.add_opset_import()->set_version(from);
  for (const GraphProto& graph : graphs) model.mutable_graph()->MergeFrom(graph);
  try {
    model = onnx::version_conversion::ConvertVersion(model, to);
  } catch (const std::exception& error) {
    if (graphs.size() == 1) {
      results.push_back({.refusal = reason_in(error.what())});
      return;
    }
    for (const auto half : {graphs.first(graphs.size() / 2), graphs.subspan(graphs.size() / 2)}) {
      if (results.empty() || results.back().refusal.empty()) convert_together(half, from, to, results);
    }
    return;
  }
  std::ranges::move(separated(model.graph(), graphs), std::back_inserter(results));
}

}  // namespace

int64_t ir_version_for(int opset) {
  constexpr std::array kFirstOpsets = {9, 10, 11, 12, 15, 19, 21, 23, 24, 25};
  return 3 + (std::ranges::upper_bound(kFirstOpsets, opset) - kFirstOpsets.begin());
}

std::vector<ConvertedGraph> convert_version(const std::vector<GraphProto>& graphs, int from, int to) {
  std::vector<ConvertedGraph> results;
  while (results.size() < graphs.size() && (results.empty() || results.back().refusal.empty())) {
    const size_t count = std::min(kGraphsPerCall, graphs.size() - results.size());
    convert_together(std::span(graphs).subspan(results.size(), count), from, to, results);
  }
  return results;
}

}  // namespace onnx_rewrite
