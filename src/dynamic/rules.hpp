// One rule for each kind of operator whose constants may hold the traced length.

#pragma once

#include "src/dynamic/traced_node.hpp"

namespace scanify::dynamic {

// These are in shapes.cpp.
void repair_reshape(TracedNode& op);
void repair_expand(TracedNode& op);
void repair_resize(TracedNode& op);
void repair_columns_to_image(TracedNode& op);
/// A Squeeze that lists no axes would also drop a length of 1, so it gets those that it drops now.
void repair_squeeze(TracedNode& op);
/// Records the batch that a Reshape or a Flatten has folded into the dynamic axis. It comes after the repair.
void follow_folded_batch(TracedNode& op);

// These are in bounds.cpp.
void repair_slice(TracedNode& op);
/// Returns false unless the Gather takes a single step.
bool repair_step_index(TracedNode& op);

// These are in tables.cpp.
void repair_gather(TracedNode& op);
void repair_scatter(TracedNode& op);
/// Extends each constant operand that has the traced length where another operand is dynamic.
void extend_operands(TracedNode& op);
/// Makes an operand that has the traced length on this axis go on to `size`, which is a list of one. Fails unless its
/// steps are all equal, or count.
void extend_operand(TracedNode& op, int operand, int64_t axis, const Value& size);

// These are in factors.cpp. The exporter also computes `T // 4` or `1 / T`, and writes only the number. The graph
// cannot show where a number came from, so one that looks like a fraction of the length is refused.

/// Whether the number is the length divided by a small whole number, exactly or rounded either way.
bool is_a_fraction_of(int64_t length, double number);
/// Checks how many steps a Slice drops or takes at one end of an axis of this size, or the stride that it has there.
void refuse_fraction_of_the_steps(TracedNode& op, int64_t count, int64_t size);
/// Checks a node that computes on steps, and the nodes in its subgraphs.
void refuse_traced_factors(TracedNode& op);
/// Checks a node that reads a value which sums up a sequence of this many steps.
void refuse_traced_counts(TracedNode& op, int64_t traced_steps);
/// Checks a convolution or a pool.
void refuse_traced_kernel(TracedNode& op);

// This is in padding.cpp. It checks a repaired node.
void follow_padding(TracedNode& op, Checks checks);

// These are in whole_axis.cpp. They check the repaired node, for what no other rule looks at.

/// Checks a node that reads steps.
void refuse_what_binds_the_length(TracedNode& op);
/// Checks a node that makes steps of its own, as a decoder does.
void refuse_traced_number_of_steps(TracedNode& op, int64_t length);

}  // namespace scanify::dynamic
