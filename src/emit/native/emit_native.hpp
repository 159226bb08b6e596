#pragma once

#include "src/emit/native/layer_node.hpp"
#include "src/scan/scan.hpp"

namespace scanify::native {

/// Writes the Scan as an RNN, a GRU or an LSTM node for each cell in it, and returns the operator of the first. If it
/// declines, what the factory has gained is dead code.
OrDeclined<std::string> emit_native(Scan scan, Graph& graph, const WhyNot& why_not, NodeFactory& factory);

}  // namespace scanify::native
