// The one table of what the standard operators do with their operands. Which axes run side by side through
// a node depends on its attributes and ranks too, and is worked out in onnx_rewrite/analysis/axes.hpp.
#pragma once

#include <cstdint>

#include "onnx_rewrite/proto.hpp"

namespace onnx_rewrite {

/// Where the elements of an operator's result come from.
enum class Elements : uint8_t {
  computed,   // They are made in any other way. So are those of an operator that is not in the table.
  same,       // The first operand's, in their order.
  converted,  // The same, in another type.
  moved,      // The first operand's, reordered, picked or repeated.
  joined,     // All operands', side by side.
  pointwise,  // Each from the operands' elements at its own place.
  random,     // They may differ from run to run.
};

/// What becomes of the first operand's axes.
enum class Axes : uint8_t {
  other,
  aligned,    // Each stays, counted from the last, as in broadcasting.
  separate,   // Each may move, change its size, or go, but does not mix with another.
  regrouped,  // Neighbours may merge, and one may split.
};

struct OperatorTraits {
  Elements elements = Elements::computed;
  Axes axes = Axes::other;
  bool may_do_nothing = false;  // For some operands the result is one of them, as in a Mul by 1.
};

OperatorTraits traits_of(const NodeProto& node);

/// Identity, and the operators that only give their first operand another shape.
inline bool only_reshapes(const NodeProto& node) { return traits_of(node).elements == Elements::same; }
/// Whether the node only reshapes or casts its first operand.
bool keeps_elements_in_order(const NodeProto& node);
/// Whether the same inputs always give the same outputs. Of another domain's operators nothing is known.
bool is_repeatable(const NodeProto& node);

/// Each element of the result is one of the first operand's, at most in another type.
bool only_moves_elements(const NodeProto& node);

}  // namespace onnx_rewrite
