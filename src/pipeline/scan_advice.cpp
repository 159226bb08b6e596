#include "src/pipeline/describe.hpp"
#include "src/target/target_file.hpp"

namespace scanify {
namespace {

/// From here on a step costs what its products cost, in a Scan as in a kernel.
constexpr int64_t kSmallestAsFastAsKernel = 512;

}  // namespace

void note_if_kernel_is_faster(const Layer& layer, const Site& site, Job& job) {
  const Target& runtime = onnxruntime_target();
  if (layer.hidden_size.if_known() < kSmallestAsFastAsKernel && !runtime.obstacle(site.node, site.graph) &&
      !runtime.is_slow(site.node, site.graph)) {
    job.entries_with_fast_kernel.insert(job.report.draft().nodes.size() - 1);
  }
}

void report_on_scans(Job& job) {
  if (job.target) return;
  Report& report = job.report.draft();
  bool is_slower = false;
  for (size_t at = 0; at < report.nodes.size(); ++at) {
    const NodeReport& entry = report.nodes[at];
    if (entry.outcome != Outcome::scan || entry.op == "Loop" || entry.op == "Scan") continue;
    is_slower = is_slower || (job.entries_with_fast_kernel.contains(at) && !job.quantizes());
    if (entry.direction != "forward" && job.final_opset < 10 && !entry.merged) {
      job.report.warn(
          entry.name,
          "at opset 9 a backward Scan needs direction attributes, which some runtimes ignore; --opset 10 avoids them");
    }
  }
  if (is_slower) {
    report.hints.emplace_back(
        "in ONNX Runtime these Scans are slower than the layers were; --target onnxruntime picks the fastest form");
  }
}

}  // namespace scanify
