#pragma once

// A product that gives a Scan its input may have other readers too. Those keep the exact one.

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/scan/products.hpp"

namespace scanify {

/// Whether the numbers of the value reach anything but the recurrence at `site`.
bool has_other_readers(const std::string& name, const Site& site);

/// Gives the Scan copies of the nodes between its projections and its inputs. The copies read the `replacements`.
void reroute_inputs(Scan& scan, const WeightProducts& products, Renames replacements, NodeFactory& outer);

}  // namespace scanify
