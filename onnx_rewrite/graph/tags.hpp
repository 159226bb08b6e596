// A tag is a number that a program attaches to a node, to know it again after the node was renamed, moved or copied.
// Protobuf keeps it as a field that ONNX does not know, so the tags must be removed before the model is saved.

#pragma once

#include <vector>

#include "onnx_rewrite/proto.hpp"

namespace onnx_rewrite {

void add_tag(NodeProto& node, size_t tag);
/// Lists the tags in the order in which they were added.
std::vector<size_t> tags_of(const NodeProto& node);

/// This reaches the nodes of its subgraphs too.
void remove_tags(NodeProto& node);

}  // namespace onnx_rewrite
