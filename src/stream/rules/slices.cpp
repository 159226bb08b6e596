// Nodes that drop steps of a sequence, or pick some near one of its ends.
#include <algorithm>

#include "onnx_rewrite/operators/slice.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

/// A place in a sequence of any length.
struct Place {
  bool is_from_end = false;
  int64_t offset = 0;  // At most 0 from the end, and at least 0 from the start.
};

struct Stretch {
  Place start;
  Place end;
};

Place place_of(StreamedNode& op, const Sequence& sequence, const Size& bound) {
  if (is_known(bound)) {
    if (bound.number() > kMaxSteps) return {true, 0};
    if (bound.number() < -kMaxSteps) return {false, 0};
    return {bound.number() < 0, bound.number()};
  }
  const std::optional<Lengths::Line> line = op.lengths.line_of(bound);
  if (!line || !all_known({line->slope, line->offset})) fail("where it cuts the sequence cannot be worked out");
  const int64_t offset = line->offset.number();
  if (line->slope == sequence.rate) return {true, std::min<int64_t>(offset - sequence.extra, 0)};
  if (line->slope == -sequence.rate) return {false, std::max<int64_t>(sequence.extra + offset, 0)};
  fail("it cuts the sequence at a share of its length");
}

Stretch stretch_of(StreamedNode& op, const Sequence& sequence, const Size& start, const Size& end) {
  require_plain_axis(sequence);
  return {place_of(op, sequence, start), place_of(op, sequence, end)};
}

/// Whether a Slice of the last steps may find fewer than it asks for after the first chunk.
bool may_come_up_short(const StreamedNode& op, const Sequence& sequence, int64_t start, int64_t end) {
  return end - start > 1 && -start > (sequence.rate * op.flow.least_units) + sequence.extra;
}

/// `start` and `end` are from the end.
Value last_steps(StreamedNode& op, const Sequence& given, int64_t start, int64_t end) {
  NodeFactory& f = op.f;
  const Sequence sequence = aligned_with_input(op, given);
  const int64_t history = std::max<int64_t>(-start - (sequence.rate * op.flow.least_units), 0);
  const Value steps = op.flow.states.with_history(label_of(op.node), sequence, history);
  if (!may_come_up_short(op, sequence, start, end)) {
    return f.slice(steps, sequence.axis, start, end < 0 ? end : kToTheEnd);
  }
  // The history starts as zeros, which are no steps of the sequence.
  const Value so_far = op.lengths.measured(op.lengths.whole_size(sequence));
  const Value count = f.op("Where", {f.op("Less", {so_far, f.ints({-start})}), so_far, f.ints({-start})});
  return f.op("Slice", {steps, f.size(steps, sequence.axis) - count, f.ints({end < 0 ? end : kToTheEnd}),
                        f.ints({sequence.axis})});
}

/// The value that the first call computed.
Value remembered(StreamedNode& op, const Value& value, const Fact& fact) {
  const States::Carried carried = op.flow.states.carry(label_of(op.node), "first", fact, value);
  op.flow.states.keep(carried, carried.before);
  return carried.before;
}

void give_steps_at_one_end(StreamedNode& op, const Sequence& sequence, const Stretch& stretch, bool keeps_axis) {
  const auto& [start, end] = stretch;
  if (start.is_from_end != end.is_from_end || start.offset >= end.offset) fail("it leaves no steps of a long sequence");
  const bool grows = start.is_from_end && may_come_up_short(op, sequence, start.offset, end.offset);
  const Fact fact{op.fact(0).type, op.lengths.shape_with(sequence, grows ? kUnknown : end.offset - start.offset)};
  const Fact result = keeps_axis ? fact : fact.step(sequence.axis);
  op.flow.whole.remember(op.node.output(0), result);
  const auto shaped = [&](const Value& steps) { return keeps_axis ? steps : op.f.squeeze(steps, sequence.axis); };
  if (start.is_from_end) {
    op.give_so_far(0, shaped(last_steps(op, sequence, start.offset, end.offset)));
  } else if (const OrDeclined<Value> steps = first_steps(op, sequence, start.offset, end.offset)) {
    op.give_steady(0, shaped(remembered(op, *steps, fact)));
  } else {
    // As in zeros_like(x[:2]), only the shape may be wanted.
    op.flow.so_far_values[op.node.output(0)] = {.source = node_text(op.node), .obstacle = steps.declined().reason};
  }
}

Value sliced(StreamedNode& op, const Value& data, const std::vector<AxisSlice>& slices) {
  if (slices.empty()) return data;
  Values operands{data};
  for (const auto field : {&AxisSlice::start, &AxisSlice::end, &AxisSlice::axis, &AxisSlice::step}) {
    Sizes list;
    for (const AxisSlice& slice : slices) list.push_back(slice.*field);
    if (std::ranges::any_of(list, [&](const Size& size) { return op.lengths.varies(size); })) {
      fail("it cuts another axis at a place that depends on the length");
    }
    operands.push_back(op.lengths.measured(list));
  }
  return op.f.op("Slice", operands);
}

/// Streams a Slice such as `table[:T]`. A Gather fails at the end of the table, where the original would come up short.
bool rows_of_a_table(StreamedNode& op, std::vector<AxisSlice> slices) {
  const auto along = std::ranges::find_if(slices, [&](const AxisSlice& slice) { return op.lengths.varies(slice.end); });
  if (along == slices.end() || !op.flow.is_steady(op.node.input(0))) return false;
  const AxisSlice rows = std::move(*along);
  slices.erase(along);
  const std::optional<Lengths::Line> count = op.lengths.line_of(rows.end - rows.start);
  if (!count || rows.step != 1 || !(rows.start.if_known() >= 0) || !(count->slope.if_known() > 0)) return false;

  const int64_t axis = checked_axis(checked_steps(rows.axis), op.fact(0).rank());
  const Value table = sliced(op, op.steady(0), slices);
  const int64_t extra = checked_steps(count->offset);
  Sequence result =
      mapped(op, step_numbers(op, {.rate = checked_steps(count->slope), .lead = extra, .extra = extra}, 1),
             [&](const Value& numbers, const Size& /*steps*/) {
               return op.f.gather(table, numbers + op.lengths.measured(rows.start), axis);
             });
  result.axis = axis;
  op.give(0, result);
  return true;
}

}  // namespace

OrDeclined<Value> first_steps(StreamedNode& op, const Sequence& sequence, int64_t start, int64_t end) {
  require_plain_axis(sequence);
  const int64_t missing = end - (sequence.rate * op.flow.least_units) - std::min(sequence.lead, sequence.extra);
  if (missing > 0) return Declined{op.flow.look_ahead(sequence, missing)};
  NodeFactory& f = op.f;
  const Value chunk = f.value(sequence.chunk);
  if (sequence.lead <= 0) return f.slice(chunk, sequence.axis, start - sequence.lead, end - sequence.lead);
  return f.slice(f.concat({f.value(sequence.prefix), chunk}, sequence.axis), sequence.axis, start, end);
}

bool slice(StreamedNode& op) {
  std::vector<AxisSlice> slices = read_slice(op.node, op.flow.whole);
  if (op.sequence(0) == nullptr) return rows_of_a_table(op, slices);
  const auto along = std::ranges::find_if(slices, [&](const AxisSlice& slice) {
    return is_known(slice.axis) && op.sequence_along(0, slice.axis.number()) != nullptr;
  });
  if (along == slices.end()) return false;
  const AxisSlice in_time = std::move(*along);
  slices.erase(along);
  if (in_time.runs_backward()) fail("it reverses time, so it reads to the end of the sequence");
  const int64_t stride = checked_steps(in_time.step);

  Sequence sequence =
      mapped(op, *op.sequence(0), [&](const Value& data, const Size& /*steps*/) { return sliced(op, data, slices); });
  if (in_time.takes_all(op.lengths.whole_size(sequence))) {
    op.give(0, sequence);
    return true;
  }
  const Stretch stretch = stretch_of(op, sequence, in_time.start, in_time.end);
  if (stretch.start.is_from_end || !stretch.end.is_from_end) {
    if (stride != 1) fail("it skips steps at one end of the sequence");
    give_steps_at_one_end(op, sequence, stretch, true);
    return true;
  }
  sequence = with_end(op, with_front(op, sequence, -stretch.start.offset), stretch.end.offset);
  if (stride != 1) {
    sequence = windowed(op, sequence, {.stride = stride}, [&](const Value& data, const Size& /*steps*/) {
      return op.f.slice(data, sequence.axis, 0, kToTheEnd, stride);
    });
  }
  op.give(0, sequence);
  return true;
}

bool split(StreamedNode& op) {
  if (op.sequence_along(0, int_attribute(op.node, "axis", 0)) == nullptr) return false;
  fail(
      "it takes the steps apart, as when an exporter writes a recurrent layer out step by step; export the layer as "
      "one node, which PyTorch does with dynamo=False, or with onnxscript 0.7 or later");
}

bool gather_one_step(StreamedNode& op) {
  const Sequence* sequence = op.sequence_along(0, int_attribute(op.node, "axis", 0));
  const Fact indices = op.fact(1);
  const Size index = indices.only_element();
  if (sequence == nullptr || index == kUnknown || indices.rank() > 1) return false;
  const Size end = index == -1 ? kToTheEnd : index + 1;
  give_steps_at_one_end(op, *sequence, stretch_of(op, *sequence, index, end), indices.rank() == 1);
  return true;
}

}  // namespace scanify::stream
