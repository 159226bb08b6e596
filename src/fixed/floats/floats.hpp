// Rewrites that leave a model in floats, and compute the same in a way that loses less to rounding. They may add any
// operator, so they come before the model is fitted to its runtime.

#pragma once

#include "onnx_rewrite/decompositions/decompose.hpp"
#include "src/common.hpp"

namespace scanify::fixed {

/// A divisor is kept above this. Once its scale is known, one step of that takes this number's place.
inline constexpr double kLeastDivisor = 1e-30;

/// Offers the rule each node of the main graph that computes float32 at run time. A value that it gives takes the place
/// of the node's result.
void rewrite_activations(Editor& editor, const std::function<Value(const Site&, NodeFactory&)>& rule);

/// A stream hides steps from a maximum with an infinity of either sign, which no range holds. This makes a Where of
/// that, whose one infinity is a mask like any other.
void write_infinities_as_masks(Editor& editor);

/// A reciprocal outgrows its range on a quiet input, so x * (1/d) becomes x / d. A constant divisor could round to
/// zero, so x / c becomes x * (1/c). Log(Softmax(x)) becomes LogSoftmax(x), whose small shares are not rounded.
void choose_forms_of_quotients(Editor& editor);

/// Makes each product with a constant matrix a Gemm. Its third operand is then the constant bias, or absent.
void write_products_as_gemms(Editor& editor);

/// A square has half the bits of its root. This computes a root or a logarithm of squares from values that stay near 1.
void avoid_squares_under_roots(Editor& editor, bool has_reduce_max);

/// Rounding makes zero of a tiny value, and may make a negative one of zero. This keeps divisors positive, and what a
/// root reads from being negative.
void guard_divisors_and_roots(Editor& editor);

}  // namespace scanify::fixed
