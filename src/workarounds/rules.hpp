// One rewrite for each fault. They are those of ONNX Runtime, unless another runtime is named.

#pragma once

#include "src/workarounds/workarounds.hpp"

namespace scanify::workarounds {

// These are in computed_operands.cpp.

/// The optimizer fails to fuse Reshapes whose shapes it has only partly folded. So a shape that is computed, and known,
/// becomes a constant. A Reshape whose sizes are all known also skips one before it whose sizes are not.
std::optional<Patch> fold_reshape_shape(const Site& site);
/// Version 1.26 takes a K that it works out from a fixed Shape for a scalar, and refuses the TopK. So a K that is
/// computed, and known, becomes a constant.
std::optional<Patch> fold_top_k_count(const Site& site);

// These are in inferred_sizes.cpp. The optimizer plans by the sizes that ONNX infers, also where they are wrong.

/// Gives a node whose sizes ONNX would infer wrongly operands whose sizes it cannot see.
std::optional<Patch> hide_operand_sizes(const Site& site);
/// At opset 10 ONNX infers that a Slice keeps a dynamic dimension. So such a Slice gets its ends at run time.
std::optional<Patch> hide_slice_ends(const Site& site);

// These are in padded_pools.cpp. Version 1.26 fuses a Pad of zeros into the MaxPool that reads it, where the zeros then
// no longer count.

bool pools_a_padded_value(const Site& site);
/// Puts a Sum of one term, or a Concat of one part, before the pool.
Patch keep_pool_apart_from_pad(const Site& site);

// These are in dequantize.cpp. The optimizer changes what a DequantizeLinear gives, depending on the node that reads
// it. Past a node that rearranges it, it quantizes again, as uint8 if there is no zero point. Into a product it fuses
// it, and rounds the other operand to 8 bits.

decltype(OwnPatterns::dequantize_readers) find_dequantize_readers(Editor& editor, NameSet former_inputs);
/// Gives each new reader a value that the optimizer leaves exact. Returns whether there was one.
bool keep_dequantized_values_exact(Editor& editor, const OwnPatterns& own, const NameSet& exempt);

// This is in misread_names.cpp.

/// Renames each inner value that `sounds_like_integers`. The names of the model's values must be unique.
void rename_misread_values(Editor& editor);

// This is in layer_guards.cpp.

/// Makes a new layer pass NaN on, and fail on an empty input without ending the process, as far as the runtime's does
/// not.
Patch guard_layer(const Site& site, const Target& runtime);
/// Adds only the second of those guards. It gives nothing if the layer's input cannot be empty.
std::optional<Patch> guard_against_empty_input(const Site& site);

}  // namespace scanify::workarounds
