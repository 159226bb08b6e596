#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/scan/scan.hpp"

// Each declines unless it can prove that the Scan computes what the Loop does, and fails on an invalid node. Either way
// the factory is of no use afterwards.
namespace scanify {

/// Imports a Loop that iterates over tensors from their first step to their last.
OrDeclined<Scan> import_loop(const Site& site, NodeFactory& factory);

/// Imports a Loop that runs a fixed number of steps, whatever it reads. The Scan's only input is the list of step
/// numbers. With `may_change_shapes`, it takes for granted only those sizes of the states that no step changes.
OrDeclined<Scan> import_counted_loop(const Site& site, bool may_change_shapes, NodeFactory& factory);

}  // namespace scanify
