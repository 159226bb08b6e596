#pragma once

#include "onnx_rewrite/tensor/tensor.hpp"
#include "scanify/report.hpp"
#include "src/common.hpp"

namespace scanify {

/// Adds one run of a sequence, or of one tensor, to the output's figures, and records its first mismatch. A difference
/// may be the tolerance times the largest expected magnitude among the elements that differ, or times 1 if that is
/// less. Returns whether there was a finite number to compare.
bool add_difference(const std::vector<Tensor>& expected, const std::vector<Tensor>& actual, OutputReport& output);

}  // namespace scanify
