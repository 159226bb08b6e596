#include "src/pipeline/original_names.hpp"

#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/graph/names.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "src/import/recurrence.hpp"

namespace scanify {

OriginalNames::OriginalNames(const Model& original) {
  const GraphProto& graph = original.proto.graph();
  for (const ValueInfoProto& input : graph.input()) texts_.emplace(input.name(), quote(input.name()));
  for_each_node(graph.node(), [&](const NodeProto& node) {
    const auto text_of = [&](const std::string& output) {
      return quote(output) + (output.starts_with(node.name()) ? "" : ", from " + node_text(node));
    };
    for (const std::string& output : node.output()) texts_.emplace(output, text_of(output));
    texts_.emplace(short_name(label_of(node)) + "/",
                   is_recurrence(node) ? "the values inside " + node_text(node) : text_of(output_of(node, 0)));
  });
}

std::string OriginalNames::operator()(const std::string& name) const {
  if (texts_.contains(name)) return texts_.at(name);
  for (size_t slash = name.rfind('/'); slash != std::string::npos && slash > 0; slash = name.rfind('/', slash - 1)) {
    if (const auto found = texts_.find(name.substr(0, slash + 1)); found != texts_.end()) return found->second;
  }
  return quote(name);
}

}  // namespace scanify
