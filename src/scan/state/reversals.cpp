#include "src/scan/state/reversals.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/slice.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {
namespace {

bool counts_down(const std::string& indices, Scope& scope) {
  if (const std::optional<Tensor> list = scope.constant(indices)) {
    const std::vector<double> places = list->rank() == 1 ? to_reals(*list) : std::vector<double>();
    return places.size() > 1 && std::ranges::adjacent_find(places, std::less_equal()) == places.end();
  }
  const NodeProto* range = scope.producer(indices);
  return range != nullptr && is_op(*range, "Range") &&
         scope.fact(input_of(*range, 2)).only_element().if_known().value_or(1) < 0;
}

bool reverses(const NodeProto& node, Scope& scope) {
  return is_op(node, "ReverseSequence") || std::ranges::any_of(read_slice(node, scope), &AxisSlice::runs_backward) ||
         (is_op(node, "Gather") && counts_down(input_of(node, 1), scope));
}

}  // namespace

Reversals::Reversals(const GraphProto& graph) {
  for (const ValueInfoProto& input : graph.input()) fed_.insert(input.name());
}

bool Reversals::reach(const NodeProto& node) const {
  return std::ranges::any_of(reads(node), [&](const std::string& name) { return reversed_.contains(name); });
}

void Reversals::follow(const Site& site) {
  const NodeProto& node = site.node;
  if (!site.location.empty() || is_any_op(node, {"Shape", "Size"})) return;
  const std::vector<std::string> operands = reads(node);
  const auto reads_from = [&](const NameSet& names) {
    return std::ranges::any_of(operands, [&](const std::string& name) { return names.contains(name); });
  };
  if (!reads_from(fed_)) return;
  fed_.insert(node.output().begin(), node.output().end());
  if (reverses(node, site.graph) || reach(node)) reversed_.insert(node.output().begin(), node.output().end());
}

}  // namespace scanify
