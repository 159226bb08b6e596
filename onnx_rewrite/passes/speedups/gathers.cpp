// Along the last axis a Gather copies one element at a time, and a Slice a whole stretch.

#include "onnx_rewrite/analysis/node_view.hpp"
#include "onnx_rewrite/passes/simplify/rules.hpp"
#include "onnx_rewrite/passes/speedups/speedups.hpp"

namespace onnx_rewrite {
namespace {

constexpr int64_t kMostStretches = 5;
constexpr int64_t kShortestStretch = 32;

}  // namespace

std::optional<Patch> gather_of_stretches_as_slices(const Site& site) {
  const NodeView op{site.node, site.graph};
  const std::optional<Tensor> indices = is_op(op.node, "Gather") ? op.scope.stored(input_of(op.node, 1)) : std::nullopt;
  if (!indices || indices->rank() != 2 || indices->shape()[0] > kMostStretches ||
      indices->shape()[1] < kShortestStretch || op.input(0).rank() < 1 || op.axis(0) != op.rank() - 1) {
    return std::nullopt;
  }
  const int64_t width = indices->shape()[1];
  const Ints places = to_ints(*indices);
  for (int64_t at = 0; at < std::ssize(places); ++at) {
    const bool is_inside = places[at] >= 0 && places[at] < op.input(0).dim(-1).if_known();
    if (!is_inside || places[at] != places[at - (at % width)] + (at % width)) return std::nullopt;
  }
  return replaced_by(site, [&](NodeFactory& f) {
    const int64_t axis = op.axis(0);
    const Value data = f.unsqueeze(f.value(op.node.input(0)), {axis});
    Values stretches;
    for (size_t at = 0; at < places.size(); at += width) {
      stretches.push_back(f.slice(data, axis + 1, places[at], places[at] + width));
    }
    return f.concat(stretches, axis);
  });
}

}  // namespace onnx_rewrite
