#pragma once

#include "src/fixed/format.hpp"
#include "src/target/target.hpp"

namespace scanify::fixed {

/// The first opset that has a scale for each channel, and integers of so many bits.
constexpr int first_opset_for(int bits) { return bits == 16 ? 21 : 13; }

/// The most precise format that the runtime takes, with activations of 8 or 16 bits. It gives nothing if it takes none.
std::optional<Format> choose_format(const Target& runtime, int bits);

}  // namespace scanify::fixed
