#pragma once

#include "src/scan/scan.hpp"

// Small rewrites that leave a Scan's results as they are and its body leaner. What they move out of the body goes
// to `outer`.
namespace scanify {

/// Removes dead code, and runs each rewrite below except `give_body_its_constants`.
void tidy(Scan& scan, NodeFactory& outer);

/// Identity, Dropout in inference mode, and a Squeeze that undoes an Unsqueeze.
void bypass_no_ops(Scan& scan, NodeFactory& outer);

/// A state that the body returns as it came is its initial value.
void drop_unchanged_states(Scan& scan, NodeFactory& outer);

/// Moves out what is the same at every step.
void hoist_invariants(Scan& scan, NodeFactory& outer);

/// Slices that together cover one axis exactly once become one Split.
void merge_slices(Scan& scan, NodeFactory& outer);

/// Multiplies all steps of an input by their weights at once, also where the body multiplies the input and a state
/// side by side.
void hoist_projections(Scan& scan, NodeFactory& outer);

/// Gives the body its own weights and small constants, which runtimes read faster than the outer graph's.
void give_body_its_constants(Scan& scan, NodeFactory& outer);

}  // namespace scanify
