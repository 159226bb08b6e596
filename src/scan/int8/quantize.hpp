#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/scan/int8/calibrator.hpp"
#include "src/scan/int8/row_scales.hpp"
#include "src/scan/scan.hpp"

namespace scanify {

/// Stores the Scan's weights in 8 bits, with a scale for each column, and multiplies by them in integers. If it
/// declines, it has changed nothing. `site` is the node that the Scan was imported from.
Obstacle quantize_to_int8(Scan& scan, RowScales scales, Calibrator& calibrator, const Site& site, NodeFactory& outer);

/// For a runtime with no integer products: stores the weights in 8 bits behind DequantizeLinear nodes, and multiplies
/// in floating point. Returns those nodes' outputs.
OrDeclined<NameSet> store_weights_in_int8(Scan& scan, Calibrator& calibrator, const Site& site, NodeFactory& outer);

bool multiplies_in_8_bits(const Scan& scan);

}  // namespace scanify
