#include "onnx_rewrite/graph/tags.hpp"

#include <google/protobuf/unknown_field_set.h>

#include "onnx_rewrite/graph/walk.hpp"

namespace onnx_rewrite {
namespace {

/// This is the largest field number that protobuf allows.
constexpr int kTagField = (1 << 29) - 1;

}  // namespace

void add_tag(NodeProto& node, size_t tag) { node.mutable_unknown_fields()->AddVarint(kTagField, tag); }

std::vector<size_t> tags_of(const NodeProto& node) {
  std::vector<size_t> tags;
  const google::protobuf::UnknownFieldSet& fields = node.unknown_fields();
  for (int at = 0; at < fields.field_count(); ++at) {
    const google::protobuf::UnknownField& field = fields.field(at);
    if (field.number() == kTagField && field.type() == google::protobuf::UnknownField::TYPE_VARINT) {
      tags.push_back(field.varint());
    }
  }
  return tags;
}

void remove_tags(NodeProto& node) {
  if (!node.unknown_fields().empty()) node.mutable_unknown_fields()->DeleteByNumber(kTagField);
  for (GraphProto* graph : subgraphs(node)) {
    for (NodeProto& inner : *graph->mutable_node()) remove_tags(inner);
  }
}

}  // namespace onnx_rewrite
