#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "src/pipeline/describe.hpp"
#include "src/target/target_file.hpp"

namespace scanify {
namespace {

/// From this hidden size on a step costs what its products cost, in a Scan as in a kernel.
constexpr int64_t kSmallestAsFastAsKernel = 512;

void warn_of_direction_attributes(Job& job) {
  std::set<size_t> places;
  for_each_node(job.editor.graph().node(), [&](const NodeProto& node) {
    if (!is_op(node, "Scan") || find_attribute(node, "scan_input_directions") == nullptr) return;
    for (const size_t place : job.entries_of(node)) places.insert(place);
  });
  for (const size_t place : places) {
    const NodeReport& entry = job.report.draft().nodes[place];
    if (entry.op == "Scan" || entry.direction == "forward") continue;
    job.report.warn(
        entry.name,
        "at opset 9 a backward Scan needs direction attributes, which some runtimes ignore; --opset 10 avoids them");
  }
}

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
  if (job.final_opset < 10) warn_of_direction_attributes(job);
  const auto is_scan = [&](size_t place) { return report.nodes[place].outcome == Outcome::scan; };
  if (!job.quantizes() && std::ranges::any_of(job.entries_with_fast_kernel, is_scan)) {
    report.hints.emplace_back(
        "in ONNX Runtime these Scans are slower than the layers were; --target onnxruntime picks the fastest form");
  }
}

}  // namespace scanify
