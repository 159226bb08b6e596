// A kernel of one tap along an axis keeps the places of that axis apart, so the rows can lie along it.

#include "onnx_rewrite/batching/rules.hpp"
#include "onnx_rewrite/operators/window.hpp"

namespace onnx_rewrite {
namespace {

/// From this many places in one row on, its product is large enough by itself.
constexpr int64_t kManyPlaces = 64;

bool has_one_tap_on_one_place(const BatchedNode& op, int64_t axis) {
  return op.input(0).dim(axis) == 1 && op.result().dim(axis) == 1 &&
         read_window(op.node, axis, op.scope).is_pointwise();
}

/// Makes a 1-D convolution a 2-D one, with the rows along the new axis.
RowsList run_on_a_second_axis(const BatchedNode& op) {
  NodeFactory& f = op.f();
  const RowLayout layout = RowLayout::own_axis(3);
  Values inputs = op.values();
  inputs[0] = op.batch.laid_out(op.operands[0], layout);
  inputs[1] = f.unsqueeze(f.folded(op.node.input(1)), {3});
  Attributes attributes;
  for (const std::string name : {"dilations", "kernel_shape", "strides", "output_padding"}) {
    const std::optional<Ints> list = ints_attribute(op.node, name);
    if (list) attributes.push_back(ints_attr(name, {list->at(0), name == "output_padding" ? 0 : 1}));
  }
  if (const std::optional<Ints> pads = ints_attribute(op.node, "pads")) {
    attributes.push_back(ints_attr("pads", {pads->at(0), 0, pads->at(1), 0}));
  }
  return op.run(inputs, {layout}, attributes);
}

}  // namespace

BatchingResult run_on_a_wider_image(const BatchedNode& op) {
  if (!is_any_op(op.node, {"Conv", "ConvTranspose"}) || !op.shares_from(1) ||
      find_attribute(op.node, "output_shape") != nullptr) {
    return std::nullopt;
  }
  for (int64_t axis = op.rank() - 1; axis >= 2; --axis) {
    if (!has_one_tap_on_one_place(op, axis)) continue;
    Values inputs = op.values();
    inputs[0] = op.batch.laid_out(op.operands[0], RowLayout::folded(axis));
    return op.run(inputs, {RowLayout::folded(axis)});
  }
  if (op.rank() != 3 || op.result().dim(2).if_known().value_or(0) >= kManyPlaces) return std::nullopt;
  return run_on_a_second_axis(op);
}

}  // namespace onnx_rewrite
