#pragma once

#include "src/scan/scan.hpp"

namespace scanify {

/// Writes it as a Scan node.
void emit_scan(Scan scan, NodeFactory& factory);

}  // namespace scanify
