// Nodes that regroup axes. Time is followed by its place in the order of the elements.
#include <algorithm>

#include "onnx_rewrite/analysis/reshape.hpp"
#include "src/advice/flags.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

/// The shape that the node gives, and the axis that time goes to. The size on that axis means nothing.
struct Regrouping {
  Sizes shape;
  int64_t axis = 0;
};

/// The elements are in the order [blocks, time, step].
struct Layout {
  Layout(StreamedNode& op, const Sequence& sequence)
      : blocks(product_before(op.lengths.shape_with(sequence, 1), sequence.axis) * sequence.outer),
        step(sequence.inner * product_after(op.lengths.shape_with(sequence, 1), sequence.axis)) {}

  Size blocks;
  Size step;
};

/// The node's shape in terms of the length, with -1 for a size that it leaves open.
Sizes given_shape(StreamedNode& op) {
  Sizes data = op.fact(0).shape.value_or(Sizes());
  if (is_op(op.node, "Squeeze")) {
    const auto may_be_one = [&](const Size& size) { return !is_known(size) && !op.lengths.varies(size); };
    if (const auto size = std::ranges::find_if(data, may_be_one); size != data.end()) {
      fail("which axes it drops depends on a dynamic dimension; fix that with {}", flags_to_fix(*size, op.flow.whole));
    }
    std::erase(data, 1);
    return data;
  }
  if (is_op(op.node, "Flatten")) {
    const int64_t given = int_attribute(op.node, "axis", 1);
    const int64_t axis = given == std::ssize(data) ? given : checked_axis(given, std::ssize(data));
    return {product_before(data, axis), product_after(data, axis - 1)};
  }
  std::optional<Sizes> shape = op.fact(1).content;
  if (!shape || std::ranges::count(*shape, kUnknown) > 0) fail("the shape that it gives cannot be worked out");
  for (int64_t axis = 0; axis < std::ssize(*shape) && int_attribute(op.node, "allowzero", 0) == 0; ++axis) {
    if ((*shape)[axis] == 0) (*shape)[axis] = op.fact(0).dim(axis);
  }
  return *shape;
}

Regrouping regrouping_of(StreamedNode& op, const Sequence& sequence, Sizes shape) {
  const auto varies = [&](const Size& size) { return op.lengths.varies(size); };
  const auto in_time = std::ranges::find_if(shape, varies);
  const auto open = std::ranges::find(shape, -1);
  if (std::ranges::count_if(shape, varies) > 1) fail("it spreads time over two axes");
  if (in_time == shape.end()) {
    if (open == shape.end()) fail("its shape {} fixes a length that the inputs leave dynamic", shape_text(shape));
    return {shape, open - shape.begin()};
  }
  if (open != shape.end()) {
    // It takes what is left of the elements that each unit of time adds.
    const Layout layout(op, sequence);
    Sizes per_unit = shape;
    per_unit[open - shape.begin()] = 1;
    per_unit[in_time - shape.begin()] = op.lengths.line_of(*in_time).value_or(Lengths::Line()).slope;
    *open = (layout.blocks * layout.step * sequence.rate).divided_exactly(product_of(per_unit));
  }
  return {shape, in_time - shape.begin()};
}

}  // namespace

bool reshape(StreamedNode& op) {
  const bool has_axes = !input_of(op.node, 1).empty() || find_attribute(op.node, "axes") != nullptr;
  if (op.sequence(0) == nullptr || (is_op(op.node, "Squeeze") && has_axes)) return false;
  Sequence data = *op.sequence(0);
  const Sizes given = given_shape(op);
  const Regrouping target = regrouping_of(op, data, given);
  const Layout layout(op, data);
  const std::optional<Ratio> outer = ratio_of(layout.blocks, product_before(target.shape, target.axis));
  const std::optional<Ratio> inner = ratio_of(layout.step, product_after(target.shape, target.axis));
  if (!outer || !inner || outer->down != 1) fail("it mixes time with another axis");

  // `down` steps become `up` steps.
  const int64_t up = checked_steps(inner->up);
  const int64_t down = checked_steps(inner->down);
  require_multiple(data.rate, down);
  const bool folds = !data.is_folded() && (outer->symbols * outer->up != 1 || inner->symbols != 1);
  if (folds || up != down) data = without_pending_front(op, data);
  const Size groups = op.lengths.divided(data.length, down);
  if (!op.lengths.make_equal(groups * down, data.length)) {
    fail("it groups steps by {}, which does not divide their number", down);
  }
  // Once time shares its axis it cannot be delayed, so what was cut off the end is held back now.
  if (folds) data = without_uncertain_steps(op, data);
  Sequence result = delayed(op, data, floor_div(data.lead, down) * down);
  result.axis = target.axis;
  result.rate /= down;
  result.lead /= down;
  result.length = groups;
  result.stretch(up);
  result.outer = outer->symbols * outer->up;
  result.inner = inner->symbols;
  result.repeats = data.repeats && result.outer == data.outer && result.inner == data.inner && up == down;
  if (op.lengths.varies(given[target.axis]) && !has_size(op, result, given[target.axis])) {
    fail("its shape does not fit every length");
  }
  op.give(0, mapped(op, result, [&](const Value& steps, const Size& count) {
            Sizes shape = target.shape;
            shape[target.axis] = -1;
            const Value reshaped = op.f.op("Reshape", {steps, op.lengths.measured(shape)});
            shape[target.axis] = result.size_for(count);
            if (!reshaped.constant) op.f.scope().remember(reshaped.name, {op.fact(0).type, shape});
            return reshaped;
          }));
  return true;
}

}  // namespace scanify::stream
