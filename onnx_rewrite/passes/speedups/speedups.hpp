// Rewrites that make a model faster in some runtimes, and not in all. All but the last are rules for `fuse`.

#pragma once

#include "onnx_rewrite/rewrite/siblings.hpp"

namespace onnx_rewrite {

/// A ConvTranspose takes over a Pad before it and a Slice after it, and becomes a Conv if its strides are 1.
std::optional<Patch> lighten_transposed_convolution(const Site& site);

/// A 1-D Conv that gives a few places is one product, with the weights as the matrix on the right.
std::optional<Patch> short_convolution_as_product(const Site& site);

/// A Gather of a few stretches of the last axis is a Concat of Slices.
std::optional<Patch> gather_of_stretches_as_slices(const Site& site);

/// A Concat of neighbouring parts of one value, each moved alike, is one such part.
std::optional<Patch> join_neighbouring_parts(const Site& site);

/// Makes one layer of small ones that each read a group of one tensor's features. Its matrices have theirs as blocks.
std::vector<Joined> join_grouped_layers(const Siblings& layers, Graph& graph);

}  // namespace onnx_rewrite
