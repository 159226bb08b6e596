// Rewrites that make a cell easier to see. They do not make a Scan faster, so they are done on a copy.
#pragma once

#include "src/scan/scan.hpp"

namespace scanify::native {

/// Spells out each layer in the body that runs for one step, as PyTorch exports an LSTMCell.
void decompose_inner_layers(Scan& scan, NodeFactory& outer);

/// A pointwise node that reads no state is computed for all steps at once, and becomes an input.
void hoist_pointwise_nodes(Scan& scan, NodeFactory& outer);

}  // namespace scanify::native
