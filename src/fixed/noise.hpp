// Measures what the rounding of some activations does to the outputs, while all else stays in floats.

#pragma once

#include "src/fixed/ranges.hpp"

namespace scanify::fixed {

struct NoiseSetup {
  const Model& floats;  // It has been made runnable.
  const SampleCalls& calls;
  const Format& format;
  std::vector<std::string> outputs;  // The noisiest of these counts.
};

/// The SNR in decibels on all the samples, if every activation is rounded.
double snr_with_ranges(const NoiseSetup& setup, const RangesByValue& ranges);

struct NoisyValue {
  std::string name;
  double snr_db = 0;  // The outputs have this if nothing else is rounded.
};

/// The few activations that do most harm, worst first, of those that alone leave less than `harmless_db`. Values that
/// get the same name from `name_of` count as one. To be quick, it runs only the calls that lead up to `sample`.
std::vector<NoisyValue> noisiest_values(const NoiseSetup& setup, const RangesByValue& ranges, int64_t sample,
                                        double harmless_db,
                                        const std::function<std::string(const std::string&)>& name_of);

}  // namespace scanify::fixed
