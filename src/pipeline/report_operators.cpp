#include <algorithm>

#include "src/pipeline/job.hpp"

namespace scanify {
namespace {

/// From this many nodes on OpenVINO takes seconds to load a model.
constexpr int64_t kManyNodes = 3000;

std::string way_to_fewer_nodes(Job& job) {
  if (std::ranges::count(job.report.draft().nodes, Outcome::unrolled, &NodeReport::outcome) == 0) {
    return job.simplifies() ? "" : "; --simplify and fixed shapes may remove many";
  }
  return fmt::format("; unroll fewer steps and carry the state between calls with --stream{}",
                     job.target ? "" : ", or use --to scan or --to loop");
}

}  // namespace

void report_operators(Job& job) {
  const ModelProto& model = job.editor.model().proto;
  int64_t nodes = 0;
  const auto count = [&](const NodeProto& node) {
    ++job.report.draft().operators[node.op_type()];
    ++nodes;
  };
  for_each_node(model.graph().node(), count);
  for (const FunctionProto& function : model.functions()) for_each_node(function.node(), count);
  if (nodes > kManyNodes) {
    job.report.warn(fmt::format("the result has {} nodes, which some runtimes take many seconds to load{}", nodes,
                                way_to_fewer_nodes(job)));
  }
}

}  // namespace scanify
