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
  if (!job.options.loops && any(needs_loops)) advice += "; add --loops for the model's Loops";
  const auto warn = [&](std::string text) { job.report.warn(std::move(text)); };

  if (job.quantizes() && !any(&NodeReport::quantized)) warn("--quantize int8 quantized nothing" + advice);
  if (job.unrolls() && !any([](const NodeReport& entry) { return entry.outcome == Outcome::unrolled; })) {
    warn("--to unroll unrolled nothing" + advice);
  }
  if (job.options.loops && !any([](const NodeReport& entry) { return entry.op == "Loop"; }))
    warn("--loops found no Loop");
  if (!job.options.keep.empty() && !keeps_any) warn("--keep names nothing that would have been converted");
}

}  // namespace scanify
