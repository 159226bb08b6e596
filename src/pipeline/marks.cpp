#include "src/pipeline/marks.hpp"

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/walk.hpp"

namespace scanify {
namespace {

constexpr const char* kMark = "scanify.entry";

}  // namespace

void mark_scans(Nodes& nodes, size_t entry) {
  for (NodeProto& node : nodes) {
    if (is_op(node, "Scan") && !marked_entry(node)) set_attribute(node, int_attr(kMark, static_cast<int64_t>(entry)));
  }
}

std::optional<size_t> marked_entry(const NodeProto& node) {
  const AttributeProto* mark = find_attribute(node, kMark);
  return mark != nullptr ? std::optional<size_t>(mark->i()) : std::nullopt;
}

void clear_marks(GraphProto& graph) {
  for_each_graph(graph, [](GraphProto& inner) {
    for (NodeProto& node : *inner.mutable_node()) remove_attribute(node, kMark);
  });
}

}  // namespace scanify
