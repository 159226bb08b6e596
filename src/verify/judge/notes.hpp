// What a reader should know of a comparison's samples and of its 8-bit errors. `conversion` is null for any two models.
#pragma once

#include "src/verify/conversion_details.hpp"
#include "src/verify/run/saved_samples.hpp"

namespace scanify {

using Notes = std::vector<std::string>;

Notes notes_on_samples(const Feeder& feeder, const ConversionDetails* conversion);
Notes notes_on_saved_samples(const SavedSamples& saved, bool is_streamed);
/// `least_tolerance` is the smallest --tolerance that all outputs pass.
Notes notes_on_8_bits(const Verification& result, const Feeder& feeder, double least_tolerance,
                      const ConversionDetails* conversion);

}  // namespace scanify
