#include "src/fixed/useful_samples.hpp"

#include <algorithm>
#include <map>

#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify::fixed {
namespace {

// The samples must make the first number of calls, or the second if those have so many steps in all.
constexpr int64_t kEnoughCalls = 16;
constexpr int64_t kFewestCalls = 4;
constexpr int64_t kEnoughSteps = 64;

}  // namespace

void require_useful_samples(const SampleCalls& calls, int64_t steps) {
  const Samples& samples = *calls.feeder.samples();
  const NameSet state_inputs = inputs_among(calls.states);
  std::map<std::string, bool> has_signal;  // The key is the name of an input.
  std::map<std::string, std::string> bytes_before;
  int64_t new_calls = 0;
  calls.for_each("checking the samples", [&](const SampleCall& call) {
    bool is_new = false;
    for (const auto& [input, values] : call.feeds) {
      if (!samples.holds(input)) continue;
      const bool has_floats = is_floating(values.type());
      if (has_floats && !all_finite(values)) {
        fail("{} has NaN or infinity in {}, which no fixed range holds; leave such samples out",
             quote(samples.path_of(input, call.sample)), samples.label(call.sample));
      }
      has_signal[input] = has_signal[input] || state_inputs.contains(input) || !has_floats || !all_zero(values);
      std::string bytes = values.bytes();
      is_new = is_new || bytes != bytes_before[input];
      bytes_before[input] = std::move(bytes);
    }
    if (is_new) ++new_calls;
  });

  for (const auto& [input, is_heard] : has_signal) {
    if (is_heard) continue;
    fail("the samples in {0} are all zeros, so they tell nothing of the range of {1}; give real ones{2}",
         quote(samples.path_of(input, 0)), quote(input),
         has_signal.size() > 1 ? fmt::format(", or use --set {}=0 if it is always zero", printable(input)) : "");
  }
  const int64_t enough = std::clamp((kEnoughSteps + steps - 1) / steps, kFewestCalls, kEnoughCalls);
  if (new_calls >= enough) return;
  fail(
      "the samples in {} make {} with new values, which is too few to tell the model's ranges; it takes at least {} "
      "samples, and more do better",
      quote(samples.path_of(has_signal.begin()->first, 0)), counted(new_calls, "call"), enough);
}

}  // namespace scanify::fixed
