#pragma once

#include "src/scan/scan.hpp"

namespace scanify {

/// Writes it as a Scan node.
/// Returns the name of the Scan node.
std::string emit_scan(Scan scan, NodeFactory& factory);

}  // namespace scanify
