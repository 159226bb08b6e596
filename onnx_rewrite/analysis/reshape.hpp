#pragma once

#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

/// Whether the two are known to have as many elements as each other.
bool has_same_count(const Fact& a, const Fact& b);

/// Whether the two are known to be the same without their axes of size 1.
bool differ_only_in_unit_axes(Sizes a, Sizes b);

/// The constant with which a Reshape gives the data these sizes. A dynamic dimension becomes 0 if the data has it on
/// the same axis, and one other may become -1. It gives nothing if that does not suffice.
std::optional<Ints> reshape_operand(const Fact& data, const Sizes& sizes);

/// Whether the node keeps its first operand's elements in their order. Unlike `only_reshapes`, it knows a Transpose
/// that moves only axes of size 1.
bool changes_only_the_shape(const NodeProto& node, Scope& scope);

/// Goes back through all such nodes, to the value whose elements this one has in the same order.
std::string before_reshapes(std::string name, Scope& scope);

/// Whether the value is another one's elements in another shape, and no node has copied them since. Axes of size 1 may
/// come and go, unless that makes or unmakes a matrix of one column.
bool is_regrouped(const std::string& name, Scope& scope);

/// A Reshape to a list of zeros that is computed. It changes nothing, and is there to keep an optimizer from knowing
/// the sizes.
bool hides_sizes(const NodeProto& node, Scope& scope);

/// The fraction `up / down * symbols`, in lowest terms.
struct Ratio {
  int64_t up = 1;
  int64_t down = 1;
  Size symbols = 1;
};

/// Divides `a` by `b`. It gives nothing unless both are positive products, and `a` has all the symbols of `b`.
std::optional<Ratio> ratio_of(const Size& a, const Size& b);

Size product_before(const Sizes& shape, int64_t axis);
Size product_after(const Sizes& shape, int64_t axis);

}  // namespace onnx_rewrite
