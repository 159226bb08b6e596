#pragma once

#include "src/scan/scan.hpp"

namespace scanify {

/// Makes the Scan read and write every tensor forward along its first axis. The tensors are transposed and reversed
/// around it.
void run_forward_along_first_axis(Scan& scan, NodeFactory& outer);

}  // namespace scanify
