#pragma once

#include "src/scan/scan.hpp"

namespace scanify {

/// Writes it as a Loop node that counts the steps, and gathers each from the tensors around it.
void emit_loop(Scan scan, NodeFactory& factory);

}  // namespace scanify
