// Nodes that drop steps of a sequence, or pick some near one of its ends.
#include <algorithm>

#include "onnx_rewrite/analysis/slice.hpp"
#include "src/stream/frozen_constants.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

constexpr int64_t kFewSteps = 4;

/// A place in a sequence of any length.
struct Place {
  bool is_from_end = false;
  int64_t offset = 0;  // At most 0 from the end, and at least 0 from the start.
};

struct Stretch {
  Place start;
  Place end;
};

Place place_of(Visit& it, const Sequence& sequence, const Size& bound) {
  if (is_known(bound)) {
    if (bound.number() > kMaxSteps) return {true, 0};
    if (bound.number() < -kMaxSteps) return {false, 0};
    return {bound.number() < 0, bound.number()};
  }
  const std::optional<Lengths::Line> line = it.lengths.line_of(bound);
  if (!line || !all_known({line->slope, line->offset})) fail("where it cuts the sequence cannot be worked out");
  const int64_t offset = line->offset.number();
  if (line->slope == sequence.rate) return {true, std::min<int64_t>(offset - sequence.extra, 0)};
  if (line->slope == -sequence.rate) return {false, std::max<int64_t>(sequence.extra + offset, 0)};
  fail("it cuts the sequence at a share of its length");
}

/// A frozen length L turns `x[:T]` into `x[:L]`, and `x[T - 1:]` into `x[L - 1:]`.
Stretch unfrozen(Visit& it, const Sequence& sequence, const Stretch& literal, int64_t length) {
  const auto index_of = [&](const Place& place) {
    return std::clamp<int64_t>(place.offset + (place.is_from_end ? length : 0), 0, length);
  };
  const int64_t start = index_of(literal.start);
  const int64_t end = index_of(literal.end);
  const auto is_near = [&](int64_t distance) { return 4 * distance <= length; };
  const bool takes_the_length = end - start == length - sequence.extra;
  const auto read = [&](const Place& given, int64_t index, bool is_end) -> Place {
    const Place from_start{false, index};
    const Place from_end{true, index - length};
    const int64_t distance = std::abs(given.offset);
    // No exporter makes a bound of the length that lies outside of it, or a small negative one.
    const bool is_outside = distance > std::max(length, length - sequence.extra);
    if (is_outside || (given.is_from_end && distance < length && distance <= kFewSteps)) return given;
    const bool may_be_the_last_few = given.is_from_end && !is_end && (distance <= kFewSteps || sequence.extra == 0);
    if (takes_the_length && !may_be_the_last_few) return is_end ? from_end : from_start;
    const bool is_near_the_end = !given.is_from_end && is_near(length - index) && (is_end || index == length - 1);
    if (!is_near(distance) && !is_near_the_end) {
      fail_as_ambiguous(fmt::format("step {} of {} may count from either end", index, length));
    }
    const Place place = is_near(distance) ? given : from_end;
    refuse_share_of_the_steps(it, std::abs(place.offset), length);
    return place;
  };
  const Stretch stretch{read(literal.start, start, false), read(literal.end, end, true)};
  if (stretch.start.is_from_end != literal.start.is_from_end || stretch.end.is_from_end != literal.end.is_from_end) {
    it.read_as_length();
  }
  return stretch;
}

Stretch stretch_of(Visit& it, const Sequence& sequence, const Size& start, const Size& end) {
  require_plain_axis(sequence);
  const Stretch literal{place_of(it, sequence, start), place_of(it, sequence, end)};
  const Size length = it.traced_size(0, sequence.axis);
  return all_known({start, end, length}) ? unfrozen(it, sequence, literal, length.number()) : literal;
}

/// Whether a Slice of the last steps may find fewer than it asks for after the first piece.
bool may_come_up_short(const Visit& it, const Sequence& sequence, int64_t start, int64_t end) {
  return end - start > 1 && -start > (sequence.rate * it.flow.least_units) + sequence.extra;
}

/// `start` and `end` are from the end.
Value last_steps(Visit& it, const Sequence& given, int64_t start, int64_t end) {
  NodeFactory& f = it.f;
  const Sequence sequence = up_to_date(it, given);
  const int64_t history = std::max<int64_t>(-start - (sequence.rate * it.flow.least_units), 0);
  const Value steps = it.flow.states.with_history(label_of(it.node), sequence, history);
  if (!may_come_up_short(it, sequence, start, end)) {
    return f.slice(steps, sequence.axis, start, end < 0 ? end : kToTheEnd);
  }
  // The history starts as zeros, which are no steps of the sequence.
  const Value so_far = it.lengths.measured(it.lengths.whole_size(sequence));
  const Value count = f.op("Where", {f.op("Less", {so_far, f.ints({-start})}), so_far, f.ints({-start})});
  return f.op("Slice", {steps, f.size(steps, sequence.axis) - count, f.ints({end < 0 ? end : kToTheEnd}),
                        f.ints({sequence.axis})});
}

/// The value that the first call computed.
Value remembered(Visit& it, const Value& value, const Fact& fact) {
  const States::Carried carried = it.flow.states.carry(label_of(it.node), "first", fact, value);
  it.flow.states.keep(carried, carried.before);
  return carried.before;
}

void give_steps_at_one_end(Visit& it, const Sequence& sequence, const Stretch& stretch, bool keeps_axis) {
  const auto& [start, end] = stretch;
  if (start.is_from_end != end.is_from_end || start.offset >= end.offset) fail("it leaves no steps of a long sequence");
  const bool grows = start.is_from_end && may_come_up_short(it, sequence, start.offset, end.offset);
  const Fact fact{it.fact(0).type, it.lengths.shape_with(sequence, grows ? kUnknown : end.offset - start.offset)};
  const Fact result = keeps_axis ? fact : fact.step(sequence.axis);
  it.flow.whole.remember(it.node.output(0), result);
  const auto shaped = [&](const Value& steps) { return keeps_axis ? steps : it.f.squeeze(steps, sequence.axis); };
  if (start.is_from_end) {
    it.give_so_far(0, shaped(last_steps(it, sequence, start.offset, end.offset)));
  } else if (const OrDeclined<Value> steps = first_steps(it, sequence, start.offset, end.offset)) {
    it.give_steady(0, shaped(remembered(it, *steps, fact)));
  } else {
    // As in zeros_like(x[:2]), only the shape may be wanted.
    it.flow.so_far_values[it.node.output(0)] = {.source = node_text(it.node), .obstacle = steps.declined().reason};
  }
}

Value sliced(Visit& it, const Value& data, const std::vector<AxisSlice>& slices) {
  if (slices.empty()) return data;
  Values operands{data};
  for (const auto field : {&AxisSlice::start, &AxisSlice::end, &AxisSlice::axis, &AxisSlice::step}) {
    Sizes list;
    for (const AxisSlice& slice : slices) list.push_back(slice.*field);
    if (std::ranges::any_of(list, [&](const Size& size) { return it.lengths.varies(size); })) {
      fail("it cuts another axis at a place that depends on the length");
    }
    operands.push_back(it.lengths.measured(list));
  }
  return it.f.op("Slice", operands);
}

/// Such as `table[:T]`. A Gather fails at the end of the table, where the original would come up short.
bool rows_of_a_table(Visit& it, std::vector<AxisSlice> slices) {
  const auto along = std::ranges::find_if(slices, [&](const AxisSlice& slice) { return it.lengths.varies(slice.end); });
  if (along == slices.end() || !it.flow.is_steady(it.node.input(0))) return false;
  const AxisSlice rows = std::move(*along);
  slices.erase(along);
  const std::optional<Lengths::Line> count = it.lengths.line_of(rows.end - rows.start);
  if (!count || rows.step != 1 || !(rows.start.if_known() >= 0) || !(count->slope.if_known() > 0)) return false;

  const int64_t axis = checked_axis(checked_steps(rows.axis), it.fact(0).rank());
  const Value table = sliced(it, it.steady(0), slices);
  const int64_t extra = checked_steps(count->offset);
  Sequence result =
      mapped(it, step_numbers(it, {.rate = checked_steps(count->slope), .lead = extra, .extra = extra}, 1),
             [&](const Value& numbers, const Size& /*steps*/) {
               return it.f.gather(table, numbers + it.lengths.measured(rows.start), axis);
             });
  result.axis = axis;
  it.give(0, result);
  return true;
}

}  // namespace

OrDeclined<Value> first_steps(Visit& it, const Sequence& sequence, int64_t start, int64_t end) {
  require_plain_axis(sequence);
  const int64_t missing = end - (sequence.rate * it.flow.least_units) - std::min(sequence.lead, sequence.extra);
  if (missing > 0) return Declined{it.flow.look_ahead(sequence, missing)};
  NodeFactory& f = it.f;
  const Value piece = f.value(sequence.piece);
  if (sequence.lead <= 0) return f.slice(piece, sequence.axis, start - sequence.lead, end - sequence.lead);
  return f.slice(f.concat({f.value(sequence.past), piece}, sequence.axis), sequence.axis, start, end);
}

bool slice(Visit& it) {
  std::vector<AxisSlice> slices = read_slice(it.node, it.flow.whole);
  if (it.sequence(0) == nullptr) return rows_of_a_table(it, slices);
  const auto along = std::ranges::find_if(slices, [&](const AxisSlice& slice) {
    return is_known(slice.axis) && it.sequence_along(0, slice.axis.number()) != nullptr;
  });
  if (along == slices.end()) return false;
  const AxisSlice in_time = std::move(*along);
  slices.erase(along);
  if (in_time.runs_backward()) fail("it reverses time, so it reads to the end of the sequence");
  const int64_t stride = checked_steps(in_time.step);

  Sequence sequence =
      mapped(it, *it.sequence(0), [&](const Value& data, const Size& /*steps*/) { return sliced(it, data, slices); });
  if (in_time.takes_all(it.lengths.whole_size(sequence))) {
    it.give(0, sequence);
    return true;
  }
  const Stretch stretch = stretch_of(it, sequence, in_time.start, in_time.end);
  if (stretch.start.is_from_end || !stretch.end.is_from_end) {
    if (stride != 1) fail("it skips steps at one end of the sequence");
    give_steps_at_one_end(it, sequence, stretch, true);
    return true;
  }
  sequence = with_end(it, with_front(it, sequence, -stretch.start.offset), stretch.end.offset);
  if (stride != 1) {
    if (const Size length = it.traced_size(0, sequence.axis); is_known(length)) {
      refuse_share_of_the_steps(it, stride, length.number());
    }
    sequence = windowed(it, sequence, {.stride = stride}, [&](const Value& data, const Size& /*steps*/) {
      return it.f.slice(data, sequence.axis, 0, kToTheEnd, stride);
    });
  }
  it.give(0, sequence);
  return true;
}

bool split(Visit& it) {
  if (it.sequence_along(0, int_attribute(it.node, "axis", 0)) == nullptr) return false;
  fail(
      "it takes the steps apart, as when an exporter writes a recurrent layer out step by step; export the layer as "
      "one node, which PyTorch does with dynamo=False, or with onnxscript 0.7 or later");
}

bool gather_one_step(Visit& it) {
  const Sequence* sequence = it.sequence_along(0, int_attribute(it.node, "axis", 0));
  const Fact indices = it.fact(1);
  const Size index = indices.only_element();
  if (sequence == nullptr || index == kUnknown || indices.rank() > 1) return false;
  const Size end = index == -1 ? kToTheEnd : index + 1;
  give_steps_at_one_end(it, *sequence, stretch_of(it, *sequence, index, end), indices.rank() == 1);
  return true;
}

}  // namespace scanify::stream
