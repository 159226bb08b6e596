// The arithmetic of rounding a matrix to 8 bits for the rows that it was seen to multiply.
#pragma once

#include <optional>

#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/scan/int8/seen_rows.hpp"

namespace scanify {

/// Without VNNI, x86 adds pairs of products in 16 bits, with saturation. 2 * 255 * 64 still fits.
inline constexpr int kIntegerProductLimit = 64;

/// How 8-bit weights will be used.
struct Int8Product {
  int limit = kIntegerProductLimit;  // The largest weight.
  bool rounds_rows = true;
  bool may_scale_rows = false;
  std::vector<float> least_scales;  // If there are any, each column has one.
};

/// A matrix [inputs, outputs] in 8 bits.
struct Rounding {
  QuantizedColumns columns;
  /// If there are any, the rows are multiplied by these first, and the matrix has been divided by them.
  std::optional<Tensor> input_factors;
};

/// Factors that narrow the inputs that are large and matter little, so that they take less of the rows' 8-bit range,
/// and their weights more of the matrix's. It gives nothing if the weights would overflow.
std::optional<Tensor> balancing_factors(const Tensor& matrix, const SeenRows& seen);

/// Rounds one input's weights at a time, and lets the inputs that move with it make up for the error, as in GPTQ.
Rounding round_with_compensation(const Tensor& matrix, const Int8Product& product, const SeenRows& seen,
                                 const std::optional<Tensor>& input_factors);

/// The sum of the product's squared errors. With `rounds_rows` they too are rounded, as DynamicQuantizeLinear does it.
double error_on_held_out_rows(const Tensor& matrix, const Rounding& rounding, const SeenRows& seen, bool rounds_rows);

}  // namespace scanify
