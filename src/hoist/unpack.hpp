#pragma once

#include "src/scan/scan.hpp"

namespace scanify::hoist {

/// Makes a state of each piece that the body cuts out of a packed state and puts back. The packed tensors are then cut
/// once before the first step, and joined once after the last.
void unpack_states(Scan& scan, NodeFactory& outer);

}  // namespace scanify::hoist
