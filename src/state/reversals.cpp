#include "src/state/reversals.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {
namespace {

bool has_negative(const std::string& name, Scope& scope) {
  const std::optional<Tensor> steps = scope.fact(name).content;
  return steps && std::ranges::any_of(to_ints(*steps), [](int64_t step) { return is_known(step) && step < 0; });
}

bool counts_down(const std::string& indices, Scope& scope) {
  if (const std::optional<Tensor> list = scope.constant(indices)) {
    const std::vector<double> places = list->rank() == 1 ? to_reals(*list) : std::vector<double>();
    return places.size() > 1 && std::ranges::adjacent_find(places, std::less_equal()) == places.end();
  }
  const NodeProto* range = scope.producer(indices);
  return range != nullptr && is_op(*range, "Range") && has_negative(input_of(*range, 2), scope);
}

bool reverses(const NodeProto& node, Scope& scope) {
  return is_op(node, "ReverseSequence") || (is_op(node, "Slice") && has_negative(input_of(node, 4), scope)) ||
         (is_op(node, "Gather") && counts_down(input_of(node, 1), scope));
}

}  // namespace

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
  fed_.insert(node.output().begin(), node.output().end());
  if (reverses(node, site.scope) || reads_from(reversed_)) reversed_.insert(node.output().begin(), node.output().end());
}

}  // namespace scanify
