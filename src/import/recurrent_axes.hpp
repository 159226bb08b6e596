#pragma once

#include "onnx_rewrite/analysis/axes.hpp"
#include "onnx_rewrite/analysis/node_view.hpp"
#include "src/common.hpp"

namespace scanify {

/// This has, for each input of a node, the axis that is being followed. It has none for an input that does not have it.
using OperandAxes = std::vector<std::optional<int64_t>>;

/// Does what `link_of` does, and knows Scans too. An output of a Scan that the axis does not reach gets -1.
/// Fails if the body of a Scan mixes the places along the axis.
std::optional<AxisLink> link_along(const NodeView& op, const OperandAxes& axes);

}  // namespace scanify
