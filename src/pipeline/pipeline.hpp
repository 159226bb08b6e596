#pragma once

#include "scanify/options.hpp"
#include "src/pipeline/ledger.hpp"

namespace scanify {

/// The converted model, checked. Fails if a node is refused.
Model converted(const Model& original, const Options& options, Ledger& ledger);

/// Fills in the ledger as a conversion with `loops` would.
void inspect_nodes(Model model, Ledger& ledger);

}  // namespace scanify
