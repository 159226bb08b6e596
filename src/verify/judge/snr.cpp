#include "src/verify/judge/snr.hpp"

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/error.hpp"

namespace scanify {

double judged_snr_db(const OutputReport& output) {
  // The distance between two classes means nothing, so the elements that differ stand for the noise. The commonest
  // class is no signal, or a detector that never fires would pass.
  if (const double differing = 1 - output.agreement.value_or(1); differing > 0) {
    return 20 * std::log10(std::max((1 - output.majority.value_or(0)) / differing, 1.0));
  }
  return output.fed_back_snr_db.value_or(output.snr_db.value_or(INFINITY));
}

const OutputReport* noisiest_failure(const Verification& result) {
  const OutputReport* noisiest = nullptr;
  for (const OutputReport& output : result.outputs) {
    const double limit = noisiest != nullptr ? judged_snr_db(*noisiest) : result.min_snr_db.value_or(-INFINITY);
    if (output.judged && judged_snr_db(output) < limit) noisiest = &output;
  }
  return noisiest;
}

void judge_by_snr(Verification& result, double limit_db, const NameSet& states) {
  result.min_snr_db = limit_db;
  const auto is_a_state = [&](const OutputReport& output) { return states.contains(output.name); };
  const bool has_only_states = std::ranges::all_of(result.outputs, is_a_state);
  for (OutputReport& output : result.outputs) {
    output.judged = has_only_states || !is_a_state(output) || !output.mismatch.empty();
    if (!output.judged || !output.mismatch.empty() || judged_snr_db(output) >= limit_db) continue;
    const std::string share =
        output.agreement ? fmt::format("agrees in {:.1f}% of its elements, which counts as", 100 * *output.agreement)
                         : "has";
    // It must never read as the limit itself.
    output.mismatch = fmt::format("{} an SNR of {:.1f} dB on the samples, under the limit of {:g} dB", share,
                                  std::min(judged_snr_db(output), limit_db - 0.1), limit_db);
  }
  const OutputReport* noisiest = noisiest_failure(result);
  if (noisiest != nullptr && result.failure.empty()) {
    result.failure = fmt::format("output {} {}", quote(noisiest->name), noisiest->mismatch);
  }
}

}  // namespace scanify
