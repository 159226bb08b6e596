#include <algorithm>

#include "src/pipeline/job.hpp"

namespace scanify {

void report_idle_flags(Job& job) {
  const std::vector<NodeReport>& entries = job.report.draft().nodes;
  const auto any = [&](const auto& holds) { return std::ranges::any_of(entries, holds); };
  const bool keeps_any = any([&](const NodeReport& entry) { return job.kept.contains(entry); });
  // What else could give the flags that change Scans something to act on.
  std::string advice = keeps_any ? "; --keep leaves its nodes as they are" : "";
  const auto needs_loops = [](const NodeReport& entry) { return entry.reason.find("--loops") != std::string::npos; };
  if (!job.converts_loops() && any(needs_loops)) advice += "; add --loops for the model's Loops";

  if (job.quantizes() && !any(&NodeReport::quantized)) {
    job.report.warn("--quantize int8 found nothing that it could quantize" + advice);
  }
  if (job.options.to == Form::unroll &&
      !any([](const NodeReport& entry) { return entry.outcome == Outcome::unrolled; })) {
    job.report.warn("--to unroll found nothing that it could unroll" + advice);
  }
  if (job.options.to == Form::loop && !any([](const NodeReport& entry) { return entry.outcome == Outcome::loop; })) {
    job.report.warn("--to loop found nothing that it could make a Loop" + advice);
  }
  if (job.asks_for_native() && !any([](const NodeReport& entry) { return entry.outcome == Outcome::native; })) {
    job.report.warn("--to native found nothing that it could make an RNN, a GRU or an LSTM" +
                    (job.quantizes() ? "; those have no int8 form, so leave out --quantize" : advice));
  }
  if (job.options.loops && !any([](const NodeReport& entry) { return entry.op == "Loop"; })) {
    job.report.warn("--loops found no Loop");
  }
  if (!job.options.keep.empty() && !keeps_any) job.report.warn("--keep matches no node that would have been converted");
}

}  // namespace scanify
