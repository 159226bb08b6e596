// The bounds of a Slice, and the index of a Gather. Tracing at L turns `x[:T]` into `x[:L]`, and `x[T - 1]` into `x[L -
// 1]`.

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/operators/slice.hpp"
#include "src/dynamic/rules.hpp"

namespace scanify::dynamic {
namespace {

/// A bound that is this near to the end is meant as it stands.
constexpr int64_t kFewLastSteps = 4;
/// A bound from here up stands for an end of the axis.
constexpr int64_t kFarBound = int64_t{1} << 24;

/// A place on an axis of any size.
struct Bound {
  bool is_from_end = false;
  int64_t offset = 0;  // It is at most 0 from the end, and at least 0 from the start.

  static Bound of(int64_t number) {
    if (number > kFarBound || number < -kFarBound) return {number > 0, 0};
    return {number < 0, number};
  }
  int64_t number() const { return is_from_end && offset == 0 ? kPastTheEnd : offset; }
  bool operator==(const Bound&) const = default;
};

/// Reads the two bounds of a stretch as the model's author most likely meant them.
std::pair<Bound, Bound> intended_bounds(TracedNode& op, const DynamicAxis& dynamic, Bound start, Bound end) {
  const int64_t size = dynamic.size.number();
  // This is the size without the steps that pads and kernels have added or taken.
  const int64_t plain_size = dynamic.growth.number() * op.trace.length / op.trace.growth;
  const auto index_of = [&](const Bound& bound) {
    return std::clamp<int64_t>(bound.offset + (bound.is_from_end ? size : 0), 0, size);
  };
  const auto is_near = [&](int64_t distance) { return 4 * distance <= size; };
  const bool takes_the_length = index_of(end) - index_of(start) == plain_size;

  const auto intended = [&](const Bound& given, bool is_end) -> Bound {
    const int64_t index = index_of(given);
    const Bound from_end{true, index - size};
    const int64_t distance = std::abs(given.offset);
    // No exporter makes a bound of the length that lies outside of it, or a small negative one.
    const bool is_outside = distance > std::max(size, plain_size);
    if (is_outside || (given.is_from_end && distance < size && distance <= kFewLastSteps)) return given;
    const bool may_be_the_last_few = given.is_from_end && !is_end && (distance <= kFewLastSteps || size == plain_size);
    if (takes_the_length && !may_be_the_last_few) return is_end ? from_end : Bound{false, index};
    const bool is_near_the_end = !given.is_from_end && is_near(size - index) && (is_end || index == size - 1);
    if (!is_near(distance) && !is_near_the_end) {
      fail_as_ambiguous(fmt::format("step {} of {} may count from either end", index, size));
    }
    const Bound bound = is_near(distance) ? given : from_end;
    refuse_fraction_of_the_steps(op, std::abs(bound.offset), size);
    return bound;
  };
  const std::pair bounds{intended(start, false), intended(end, true)};
  op.is_guessed |= bounds.first.is_from_end != start.is_from_end || bounds.second.is_from_end != end.is_from_end;
  op.takes_first_steps |= !bounds.first.is_from_end && !bounds.second.is_from_end;
  return bounds;
}

/// A reversal starts at the last step or next to it, and ends before the first or next to it.
void repair_backward_bounds(TracedNode& op, int64_t at, const AxisSlice& slice, int64_t size) {
  const int64_t start = slice.start.number();
  const int64_t end = slice.end.number();
  const auto is_meant_as_it_is = [&](int64_t bound) {
    return bound > kFarBound || bound < -kFarBound ||
           (std::abs(bound) <= kFewLastSteps && 4 * std::abs(bound) <= std::max(size, kFewLastSteps));
  };
  const bool starts_at_the_end = start >= size - 1 && start <= kFarBound;
  const bool ends_before_the_first = end < -size && end >= -kFarBound;
  if (!(starts_at_the_end || is_meant_as_it_is(start)) || !(ends_before_the_first || is_meant_as_it_is(end))) {
    fail_as_ambiguous(fmt::format("its bounds {} and {} may count from either end", start, end));
  }
  if (starts_at_the_end) op.replace_element(1, at, op.f.ints({-1}));
  if (ends_before_the_first) op.replace_element(2, at, op.f.ints({-kPastTheEnd}));
  op.is_guessed |= starts_at_the_end || ends_before_the_first;
}

}  // namespace

void repair_slice(TracedNode& op) {
  const std::vector<AxisSlice> slices = read_slice(op.node, op.scope);
  const std::vector<AxisSlice> longer = read_slice(op.node, op.trace.longer);
  for (int64_t at = 0; longer.size() == slices.size() && at < std::ssize(slices); ++at) {
    const AxisSlice& slice = slices[at];
    const auto dynamic = is_known(slice.axis) ? op.dynamic_axis(0, slice.axis.number()) : std::nullopt;
    if (!dynamic || !all_known({dynamic->size, dynamic->growth, slice.step})) continue;
    const int64_t stride = std::abs(std::max(slice.step.number(), -kPastTheEnd));
    dynamic->require_even_growth(stride);
    if (stride != 1) refuse_fraction_of_the_steps(op, stride, dynamic->size.number());
    if (!all_known({slice.start, slice.end}) || slice.start != longer[at].start || slice.end != longer[at].end) {
      continue;
    }
    if (slice.runs_backward()) {
      repair_backward_bounds(op, at, slice, dynamic->size.number());
      continue;
    }

    const Bound given_start = Bound::of(slice.start.number());
    const Bound given_end = Bound::of(slice.end.number());
    const auto [start, end] = intended_bounds(op, *dynamic, given_start, given_end);
    if (start != given_start) op.replace_element(1, at, op.f.ints({start.number()}));
    if (end != given_end) op.replace_element(2, at, op.f.ints({end.number()}));
    // An end may also have been rounded to a stride, or may crop what a stride has rounded up.
    op.holds_for_one_remainder |= end.is_from_end && !given_end.is_from_end && !start.is_from_end;
  }
}

bool repair_step_index(TracedNode& op) {
  const std::optional<DynamicAxis> dynamic = op.dynamic_axis(0, int_attribute(op.node, "axis", 0));
  const Fact indices = op.input(1);
  if (indices.only_element() == kUnknown || indices.rank() > 1) return false;
  if (!dynamic || !op.fixed_list(1) || !all_known({indices.only_element(), dynamic->size, dynamic->growth})) {
    return true;
  }

  const Bound given = Bound::of(indices.only_element().number());
  const auto [start, end] = intended_bounds(op, *dynamic, given, {given.is_from_end, given.offset + 1});
  if (start.is_from_end != end.is_from_end) fail_as_ambiguous("its step may count from either end");
  if (start != given) op.replace_operand(1, op.f.reshape(op.f.ints({start.number()}), Shape(indices.rank(), 1)));
  return true;
}

}  // namespace scanify::dynamic
