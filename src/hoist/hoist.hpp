// Takes out of a Scan's loop all that need not wait for the step before, and computes that for all steps at once.

#pragma once

#include <vector>

#include "src/scan/scan.hpp"

namespace scanify::hoist {

/// Adds to `outer` what leaves the loop, and returns the Scans of what must stay in one. There may be none.
std::vector<Scan> hoist_from_loop(Scan scan, NodeFactory& outer);

/// Whether each value of a step is known to be small. Outside the loop, a value takes room for all steps.
bool has_small_steps(Scan& scan, NodeFactory& outer);

}  // namespace scanify::hoist
