#include "onnx_rewrite/analysis/slice.hpp"

#include <limits>
#include <numeric>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {

bool AxisSlice::takes_all(int64_t size) const {
  return start == 0 && step == 1 && end >= (is_known(size) ? size : std::numeric_limits<int32_t>::max());
}

std::vector<AxisSlice> axis_slices(const NodeProto& node, Scope& scope) {
  if (!is_op(node, "Slice")) return {};
  // Each list is an attribute before opset 10 and an input from then on. It is empty if only a run decides it.
  const auto list = [&](std::string_view name, int index, const Ints& fallback) {
    if (input_of(node, index).empty()) return ints_attribute(node, name).value_or(fallback);
    const std::optional<Tensor> content = scope.fact(node.input(index)).content;
    return content && all_known(to_ints(*content)) ? to_ints(*content) : Ints();
  };
  const Ints starts = list("starts", 1, {});
  const Ints ends = list("ends", 2, {});
  Ints leading(starts.size());
  std::iota(leading.begin(), leading.end(), 0);
  const Ints axes = list("axes", 3, leading);
  const Ints steps = list("steps", 4, Ints(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) return {};
  std::vector<AxisSlice> slices;
  for (size_t at = 0; at < starts.size(); ++at) slices.push_back({axes[at], starts[at], ends[at], steps[at]});
  return slices;
}

}  // namespace onnx_rewrite
