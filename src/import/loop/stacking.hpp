#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/scan/scan.hpp"

// TorchScript collects a Loop's outputs by appending to a list, and stacks that afterwards.
namespace scanify {

/// Turns each state that is a list, empty at first and one longer after each step, into an output of the Scan.
/// Returns the nodes that make the lists from those outputs.
Nodes lists_to_outputs(Scan& scan, NodeFactory& outer);

/// A list's items may differ in shape, and the steps of an output may not. Takes the outputs' facts from the Scan.
Obstacle prove_lists_stack(const Nodes& lists, const Scan& scan, Scope& body);

/// Joins stacked steps along one of their own axes. The result has the other sizes of `like`, also if there is no step.
Value end_to_end(const Value& steps, int64_t axis, const Value& like, NodeFactory& f);

/// Replaces a node that stacks such a list again by nodes that read the Scan's output. Else nothing.
std::optional<Patch> stack_directly(const Site& site);

}  // namespace scanify
