#include "onnx_rewrite/operators/pad.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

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

std::optional<Ints> zeros_around_image(const std::string& name, Scope& scope) {
  const NodeProto* pad = scope.producer(name);
  if (pad == nullptr || !is_op(*pad, "Pad") || string_attribute(*pad, "mode", "constant") != "constant") {
    return std::nullopt;
  }
  const std::optional<Tensor> filler = scope.constant(input_of(*pad, 2));
  const bool has_zeros =
      input_of(*pad, 2).empty() ? float_attribute(*pad, "value", 0) == 0 : filler && all_zero(*filler);
  Ints pads = numbers_in(pads_of(*pad, scope).value_or(Sizes())).value_or(Ints());
  const int64_t rank = std::ssize(pads) / 2;
  if (!has_zeros || rank < 3 || std::ranges::min(pads) < 0 || pads[0] + pads[1] + pads[rank] + pads[rank + 1] != 0) {
    return std::nullopt;
  }
  pads.erase(pads.begin() + rank, pads.begin() + rank + 2);
  pads.erase(pads.begin(), pads.begin() + 2);
  return pads;
}

}  // namespace onnx_rewrite
