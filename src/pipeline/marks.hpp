#pragma once

#include <optional>

#include "onnx_rewrite/proto.hpp"
#include "src/common.hpp"

// While a conversion runs, each Scan that it made or will unroll has an attribute with the number of its entry in the
// report. Unlike a name, that survives when the body around the Scan is copied.
namespace scanify {

/// Those of the nodes that have no mark yet.
void mark_scans(Nodes& nodes, size_t entry);
std::optional<size_t> marked_entry(const NodeProto& node);
void clear_marks(GraphProto& graph);

}  // namespace scanify
