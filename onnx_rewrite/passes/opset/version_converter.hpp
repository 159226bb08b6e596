#pragma once

#include <string>
#include <vector>

#include "onnx_rewrite/proto.hpp"

namespace onnx_rewrite {

/// The first IR version that came with the opset.
int64_t ir_version_for(int opset);

struct ConvertedGraph {
  GraphProto graph;
  std::string refusal;  // Empty if it was converted.
};

/// Runs ONNX's version converter on small graphs, no two of which share a name. The results have no inputs declared,
/// and stop after the first graph that it refuses.
std::vector<ConvertedGraph> convert_version(const std::vector<GraphProto>& graphs, int from, int to);

}  // namespace onnx_rewrite
