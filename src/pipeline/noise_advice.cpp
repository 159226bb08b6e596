// Says why a quantized result is under the limit for its SNR, and what to type.

#include "src/fixed/choose_format.hpp"
#include "src/fixed/noise.hpp"
#include "src/pipeline/fixed_integers.hpp"
#include "src/pipeline/original_names.hpp"
#include "src/verify/judge/snr.hpp"

namespace scanify {
namespace {

/// A value that alone leaves so much more than the limit is not named as a cause.
constexpr double kHarmlessMarginDb = 12;

std::string causes_of_noise(const FixedIntegers& integers, const OutputReport& output, double limit_db,
                            const Model& original) {
  const SampleCalls calls = SampleCalls::of(*integers.pair);
  const std::vector<fixed::NoisyValue> noisiest =
      fixed::noisiest_values({integers.floats, calls, integers.format, {output.name}}, integers.ranges,
                             output.worst_sample.value_or(0), limit_db + kHarmlessMarginDb, OriginalNames(original));
  if (noisiest.empty()) return "\n  No single activation is the cause: the noise is in the weights, or in many values.";
  std::string text = "\n  These values need more bits. If only one is rounded, the SNR near the worst sample is:";
  for (const auto& [name, snr_db] : noisiest) text += fmt::format("\n    {:5.1f} dB  {}", snr_db, name);
  return text;
}

}  // namespace

void explain_noise(const std::optional<FixedIntegers>& integers, const Model& original, const Plan& plan,
                   Verification& verification) {
  const OutputReport* output = noisiest_failure(verification);
  if (output == nullptr) return;
  std::string& text = verification.failure;
  if (integers) text += causes_of_noise(*integers, *output, verification.min_snr_db.value_or(0), original);
  if (integers && integers->format.bits() == 8) {
    text += "\n  --quantize w8a16 gives the activations 16 bits";
    text += fixed::choose_format(plan.runtime, 16) ? "." : fmt::format(", which {} lacks.", quote(plan.runtime.name));
  }
  const double accepted = std::floor(judged_snr_db(*output));
  text += accepted >= 0 ? fmt::format("\n  --min-snr {:g} writes this result all the same.", accepted)
                        : "\n  The noise is larger than the signal, so no --min-snr accepts this result.";
}

}  // namespace scanify
