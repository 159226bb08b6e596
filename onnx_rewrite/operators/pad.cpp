#include "onnx_rewrite/operators/pad.hpp"

#include "onnx_rewrite/graph/node.hpp"

namespace onnx_rewrite {

std::optional<Sizes> pads_of(const NodeProto& pad, Scope& scope) {
  const int64_t rank = scope.fact(input_of(pad, 0)).rank();
  if (rank < 0) return std::nullopt;
  const std::optional<Ints> attribute = ints_attribute(pad, "pads");
  const std::optional<Sizes> given = attribute ? sizes_of(*attribute) : scope.fact(input_of(pad, 1)).content;
  const std::optional<Ints> axes =
      input_of(pad, 3).empty() ? first_numbers(rank) : scope.fact(pad.input(3)).fixed_content();
  if (!given || !axes || given->size() != 2 * axes->size()) return std::nullopt;
  Sizes pads(2 * rank, 0);
  for (size_t at = 0; at < axes->size(); ++at) {
    const int64_t axis = checked_axis((*axes)[at], rank);
    pads[axis] = (*given)[at];
    pads[axis + rank] = (*given)[at + axes->size()];
  }
  return pads;
}

}  // namespace onnx_rewrite
