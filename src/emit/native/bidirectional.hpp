#pragma once

#include "onnx_rewrite/rewrite/siblings.hpp"
#include "src/emit/native/layer_node.hpp"

namespace scanify::native {

/// Among nodes that `emit_native` wrote, makes one of a forward and a reverse layer over the same input.
std::vector<Joined> join_directions(const Siblings& layers, Graph& graph, const WhyNot& why_not);

}  // namespace scanify::native
