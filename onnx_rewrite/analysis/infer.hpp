#pragma once

#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

/// What follows for the node's outputs from what is known of its inputs. The list may be empty.
std::vector<Fact> infer(const NodeProto& node, Scope& scope);

/// What is known of the inputs of the node's subgraphs.
std::vector<Fact> subgraph_inputs(const NodeProto& node, Scope& scope);

/// A Loop's step number is a scalar or, if the body declares it so, a list of one.
Fact iteration_fact(const GraphProto& loop_body);

/// A number if any of the scanned inputs gives one. Fails if two give different numbers.
Size scan_length(const NodeProto& scan, Scope& scope);

}  // namespace onnx_rewrite
