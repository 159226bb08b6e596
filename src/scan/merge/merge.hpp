// Makes one Scan of several that run side by side. A small step costs what its number of nodes costs.
#pragma once

#include "src/scan/scan.hpp"

namespace scanify {

/// What must be equal in Scans that are merged: the length, the nodes, and the type and shape of each value.
struct BodyPattern {
  std::string nodes;
  Sizes sizes;

  friend bool operator<(const BodyPattern& a, const BodyPattern& b);
};

/// It gives nothing unless each node is pointwise, a product with weights, a Split or a Concat.
std::optional<BodyPattern> pattern_of(Scan& scan, NodeFactory& outer);

/// How many Scans like this one are faster as one. 1 if none are.
size_t most_to_merge(const Scan& scan, Scope& outer);

/// Merges Scans that have one pattern, none of which depends on another.
Scan merged(std::vector<Scan> scans, NodeFactory& outer);

// The steps of that.

/// Products of the same rows become one wide product and a Split.
void join_products(Scan& scan, NodeFactory& outer);

/// Gives each value a first axis with a place for each Scan. They must run forward along the first axis. Each keeps its
/// own matrices, in a batched MatMul, so a NaN in one never reaches another.
Scan stacked_on_a_new_axis(const std::vector<Scan>& scans, NodeFactory& outer);

}  // namespace scanify
