// Nodes that regroup axes. Time is followed by its place in the order of the elements.
#include <algorithm>
#include <numeric>

#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

/// The shape that the node gives, and the axis that time goes to. The size on that axis means nothing.
struct Regrouping {
  Sizes shape;
  int64_t axis = 0;
};

/// up / down * symbols, in lowest terms.
struct Ratio {
  int64_t up = 1;
  int64_t down = 1;
  Size symbols = 1;
};

std::optional<Ratio> ratio_of(const Size& a, const Size& b) {
  const std::vector<Size::Term> x = a.terms();
  const std::vector<Size::Term> y = b.terms();
  if (x.size() != 1 || y.size() != 1 || !a.is_positive() || !b.is_positive()) return std::nullopt;
  const int64_t up = x[0].coefficient * b.denominator();
  const int64_t down = y[0].coefficient * a.denominator();
  const Size symbols = product_of(x[0].symbols).divided_exactly(product_of(y[0].symbols));
  const int64_t common = std::gcd(up, down);
  return symbols != kUnknown ? std::optional(Ratio{up / common, down / common, symbols}) : std::nullopt;
}

bool divides(const Size& divisor, const Size& size) {
  const std::optional<Ratio> ratio = ratio_of(size, divisor);
  return ratio && ratio->down == 1;
}

Size product_before(const Sizes& shape, int64_t axis) { return product_of({shape.begin(), shape.begin() + axis}); }
Size product_after(const Sizes& shape, int64_t axis) { return product_of({shape.begin() + axis + 1, shape.end()}); }

/// The elements are in the order [blocks, time, step].
struct Layout {
  Layout(Visit& it, const Sequence& sequence)
      : blocks(product_before(it.lengths.shape_with(sequence, 1), sequence.axis) * sequence.outer),
        step(sequence.inner * product_after(it.lengths.shape_with(sequence, 1), sequence.axis)) {}

  Size blocks;
  Size step;
};

/// The node's shape in terms of the length, with -1 for a size that it leaves open.
Sizes given_shape(Visit& it) {
  Sizes data = it.fact(0).shape.value_or(Sizes());
  if (is_op(it.node, "Squeeze")) {
    const auto may_be_one = [&](const Size& size) { return !is_known(size) && !it.lengths.varies(size); };
    if (std::ranges::any_of(data, may_be_one)) fail("which axes it drops depends on a free size; fix that with --dim");
    std::erase(data, 1);
    return data;
  }
  if (is_op(it.node, "Flatten")) {
    const int64_t given = int_attribute(it.node, "axis", 1);
    const int64_t axis = given == std::ssize(data) ? given : checked_axis(given, std::ssize(data));
    return {product_before(data, axis), product_after(data, axis - 1)};
  }
  std::optional<Sizes> shape = it.fact(1).content;
  if (!shape || std::ranges::count(*shape, kUnknown) > 0) fail("the shape that it gives cannot be worked out");
  for (int64_t axis = 0; axis < std::ssize(*shape) && int_attribute(it.node, "allowzero", 0) == 0; ++axis) {
    if ((*shape)[axis] == 0) (*shape)[axis] = it.fact(0).dim(axis);
  }
  return *shape;
}

/// A shape that is all numbers says nothing of time. It goes to the first axis that the blocks cannot fill.
Regrouping frozen_regrouping(Visit& it, const Sequence& sequence, const Sizes& given) {
  Regrouping result{it.flow.traced->fact(it.node.output(0)).shape.value_or(Sizes())};
  const Layout layout(it, sequence);
  const int64_t rank = std::ssize(result.shape);
  while (result.axis < rank && divides(product_before(result.shape, result.axis + 1), layout.blocks)) ++result.axis;
  if (result.axis == rank) fail_as_ambiguous("no axis of its result can be told to be time");

  // From [20, 4] to [4, 20] it may join five steps into one, or mean [4, T].
  const Size steps = it.traced_size(0, sequence.axis).divided_exactly(sequence.size_for(1));
  const int64_t length = it.flow.frozen_length;
  const Size step = product_after(result.shape, result.axis);
  const bool joins_steps = !divides(step, layout.step) && !divides(step * length, layout.step * steps);
  if (!joins_steps) return result;
  const auto may_be_time = [&](const Size& size) { return size == steps || size == length; };
  const bool leaves_another_open = std::ranges::count(given, -1) > 0 && given[result.axis] != -1;
  if (leaves_another_open || std::ranges::any_of(result.shape, may_be_time)) {
    fail_as_ambiguous(
        fmt::format("which size in its shape {} follows that length cannot be told", shape_text(result.shape)));
  }
  it.read_as_length();
  return result;
}

Regrouping regrouping_of(Visit& it, const Sequence& sequence, Sizes shape) {
  const auto varies = [&](const Size& size) { return it.lengths.varies(size); };
  const auto in_time = std::ranges::find_if(shape, varies);
  const auto open = std::ranges::find(shape, -1);
  if (std::ranges::count_if(shape, varies) > 1) fail("it spreads time over two axes");
  if (in_time == shape.end()) {
    if (it.flow.traced) return frozen_regrouping(it, sequence, shape);
    if (open == shape.end()) fail("its shape {} fixes a length that the inputs leave free", shape_text(shape));
    return {shape, open - shape.begin()};
  }
  if (open != shape.end()) {
    // It takes what is left of the elements that each unit of time adds.
    const Layout layout(it, sequence);
    Sizes per_unit = shape;
    per_unit[open - shape.begin()] = 1;
    per_unit[in_time - shape.begin()] = it.lengths.line_of(*in_time).value_or(Lengths::Line()).slope;
    *open = (layout.blocks * layout.step * sequence.rate).divided_exactly(product_of(per_unit));
  }
  return {shape, in_time - shape.begin()};
}

}  // namespace

bool reshape(Visit& it) {
  const bool has_axes = !input_of(it.node, 1).empty() || find_attribute(it.node, "axes") != nullptr;
  if (it.sequence(0) == nullptr || (is_op(it.node, "Squeeze") && has_axes)) return false;
  const Sequence& data = *it.sequence(0);
  const Sizes given = given_shape(it);
  const Regrouping target = regrouping_of(it, data, given);
  const Layout layout(it, data);
  const std::optional<Ratio> outer = ratio_of(layout.blocks, product_before(target.shape, target.axis));
  const std::optional<Ratio> inner = ratio_of(layout.step, product_after(target.shape, target.axis));
  if (!outer || !inner || outer->down != 1) fail("it mixes time with another axis");

  // `down` steps become `up` steps.
  const int64_t up = checked_steps(inner->up);
  const int64_t down = checked_steps(inner->down);
  require_multiple(data.rate, down);
  if (data.extra % down != 0) fail("it groups steps by {}, which does not divide their number", down);
  // Once time shares its axis it cannot be delayed, so what was cut off the end is held back now.
  const bool folds = !data.is_folded() && (outer->symbols * outer->up != 1 || inner->symbols != 1);
  Sequence result = delayed(it, data, floor_div(folds ? std::min(data.lead, data.extra) : data.lead, down) * down);
  result.axis = target.axis;
  for (int64_t* steps : {&result.rate, &result.lead, &result.extra}) *steps = *steps / down * up;
  result.outer = outer->symbols * outer->up;
  result.inner = inner->symbols;
  result.repeats = data.repeats && result.outer == data.outer && result.inner == data.inner && up == down;
  if (it.lengths.varies(given[target.axis]) && given[target.axis] != it.lengths.whole_size(result)) {
    fail("its shape does not fit every length");
  }
  it.give(0, mapped(it, result, [&](const Value& steps, const Size& count) {
            Sizes shape = target.shape;
            shape[target.axis] = -1;
            const Value reshaped = it.f.op("Reshape", {steps, it.lengths.measured(shape)});
            shape[target.axis] = result.size_for(count);
            if (!reshaped.constant) it.f.scope().remember(reshaped.name, {it.fact(0).type, shape});
            return reshaped;
          }));
  return true;
}

}  // namespace scanify::stream
