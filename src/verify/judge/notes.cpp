#include "src/verify/judge/notes.hpp"

#include <algorithm>
#include <cmath>
#include "src/state/states.hpp"

namespace scanify {
namespace {

/// It gives nothing unless there are several 8-bit layers to choose from.
std::optional<std::string> noisiest_layer(const NameSet& quantized, std::vector<OutputReport> layers) {
  std::erase_if(layers, [&](const OutputReport& layer) { return !layer.snr_db || !quantized.contains(layer.name); });
  if (layers.size() < 2) return std::nullopt;
  return std::ranges::min(layers, {}, &OutputReport::snr_db).name;
}

}  // namespace

Notes notes_on_samples(const Feeder& feeder, const ConversionDetails* conversion) {
  if (feeder.samples() == nullptr) return {};
  Notes notes;
  if (!feeder.makes_nothing_up()) {
    notes.push_back("these inputs have no samples, and were made up: " + quote_some(feeder.made_up_names()));
  }
  if (conversion == nullptr) return notes;
  std::vector<std::string> states;
  for (const StateReport& state : conversion->states) {
    if (!is_the_models_own(state) && feeder.samples()->holds(state.input)) states.push_back(state.input);
  }
  if (!states.empty()) {
    notes.push_back("the original takes no such states, so their samples were not used: " + quote_some(states));
  }
  return notes;
}

Notes notes_on_saved_samples(const SavedSamples& saved, bool is_streamed) {
  if (is_streamed) {
    return {"each sample is one call from the start, and ends before the first output that the original cannot give"};
  }
  if (saved.lacks_outputs()) return {"the samples end before the first output that is no tensor of numbers"};
  return {};
}

Notes notes_on_8_bits(const Verification& result, const Feeder& feeder, double least_tolerance,
                      const ConversionDetails* conversion) {
  Notes notes;
  if ((!result.failure.empty() || feeder.samples() == nullptr) && !feeder.makes_nothing_up()) {
    notes.emplace_back(
        "the error of 8-bit products depends on the data; judge it on real inputs, given with --samples or --input");
  }
  if (conversion == nullptr || (feeder.samples() == nullptr && result.failure.empty())) return notes;
  if (const std::optional<std::string> layer = noisiest_layer(conversion->quantized_layers, result.layers)) {
    notes.push_back(fmt::format("the noisiest layer is {0}; --keep {0} leaves it as it is", quote(*layer)));
  }
  if (!result.failure.empty() && !result.min_snr_db && std::isnormal(least_tolerance)) {
    // A twentieth more, so that two digits do not round it down.
    notes.push_back(
        fmt::format("one element past the limit fails the comparison; if these figures will do, add --tolerance {:.2g}",
                    least_tolerance * 1.05));
  }
  return notes;
}

}  // namespace scanify
