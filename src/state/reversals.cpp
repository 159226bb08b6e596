#include "src/state/reversals.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/operators/slice.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {
namespace {

/// Positive for a list that rises, negative for one that falls, and 0 if that is not known.
int slope_of(const std::string& list, Scope& scope, int nodes_left = 4) {
  if (const std::optional<Tensor> constant = scope.constant(list)) {
    const std::vector<double> places = constant->rank() == 1 ? to_reals(*constant) : std::vector<double>();
    if (places.size() < 2) return 0;
    if (std::ranges::adjacent_find(places, std::less_equal()) == places.end()) return -1;
    return std::ranges::is_sorted(places) ? 1 : 0;
  }
  const NodeProto* node = scope.producer(list);
  if (node == nullptr || nodes_left == 0) return 0;
  const auto slope = [&](int operand) { return slope_of(input_of(*node, operand), scope, nodes_left - 1); };
  const auto sign = [&](int operand) {
    return scope.fact(input_of(*node, operand)).only_element().if_known().value_or(1) < 0 ? -1 : 1;
  };
  if (is_op(*node, "Range")) return sign(2);
  if (is_op(*node, "Neg")) return -slope(0);
  if (is_op(*node, "Add")) return slope(0) + slope(1);
  if (is_op(*node, "Sub")) return slope(0) - slope(1);
  if (is_op(*node, "Mul")) return (slope(0) * sign(1)) + (slope(1) * sign(0));
  return keeps_elements_in_order(*node) ? slope(0) : 0;
}

bool reverses(const NodeProto& node, Scope& scope) {
  return is_op(node, "ReverseSequence") || std::ranges::any_of(read_slice(node, scope), &AxisSlice::runs_backward) ||
         (is_op(node, "Gather") && slope_of(input_of(node, 1), scope) < 0);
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
