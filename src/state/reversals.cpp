#include "src/state/reversals.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/slice.hpp"
#include "onnx_rewrite/graph/node.hpp"

namespace scanify {

Reversals::Reversals(const GraphProto& graph) {
  for (const ValueInfoProto& input : graph.input()) fed_.insert(input.name());
}

void Reversals::follow(const Site& site) {
  const NodeProto& node = site.node;
  if (!site.location.empty() || is_any_op(node, {"Shape", "Size"})) return;
  const std::vector<std::string> operands = reads(node);
  const auto reads_from = [&](const NameSet& names) {
    return std::ranges::any_of(operands, [&](const std::string& name) { return names.contains(name); });
  };
  if (!reads_from(fed_)) return;
  const auto goes_back = [](const AxisSlice& slice) { return slice.step < 0; };
  const bool reverses = is_op(node, "ReverseSequence") || std::ranges::any_of(axis_slices(node, site.scope), goes_back);
  fed_.insert(node.output().begin(), node.output().end());
  if (reverses || reads_from(reversed_)) reversed_.insert(node.output().begin(), node.output().end());
}

}  // namespace scanify
