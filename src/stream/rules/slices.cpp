// Nodes that drop steps of a sequence, or pick some near one of its ends.
#include <algorithm>

#include "onnx_rewrite/operators/slice.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

/// A place in a sequence of any length.
struct Place {
  bool is_from_end = false;
  /// It is at least 0 from the start. From the end it is at most 0, and may depend on the remainder of the length.
  Size offset = 0;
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
  LengthAlgebra& lengths = op.lengths;
  if (line->slope == sequence.rate) {
    const Size offset = bound - sequence.length;
    const auto [least, most] = lengths.range_of(offset);
    if (least >= 0) return {true, 0};
    return {true, most <= 0 ? offset : std::min<int64_t>(lengths.make_constant(offset), 0)};
  }
  if (line->slope == 0) {
    return lengths.range_of(bound).second < 0 ? Place{true, bound}
                                              : place_of(op, sequence, lengths.make_constant(bound));
  }
  if (line->slope == -sequence.rate) {
    return {false, std::max<int64_t>(lengths.make_constant(sequence.length + bound), 0)};
  }
  fail("it cuts the sequence at a share of its length");
}

Stretch stretch_of(StreamedNode& op, const Sequence& sequence, const Size& start, const Size& end) {
  require_plain_axis(sequence);
  return {place_of(op, sequence, start), place_of(op, sequence, end)};
}

void give_steps_at_one_end(StreamedNode& op, const Sequence& sequence, const Stretch& stretch, bool keeps_axis) {
  const int64_t start = checked_steps(op.lengths.make_constant(stretch.start.offset));
  const int64_t end = checked_steps(op.lengths.make_constant(stretch.end.offset));
  if (stretch.start.is_from_end != stretch.end.is_from_end || start >= end) {
    fail("it leaves no steps of a long sequence");
  }
  if (stretch.start.is_from_end) {
    give_last_steps(op, sequence, start, end, keeps_axis);
  } else {
    give_first_steps(op, sequence, start, end, keeps_axis);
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
  const std::optional<Sequence> timing = timing_for(op, rows.end - rows.start);
  if (!timing || timing->is_folded() || rows.step != 1 || !(rows.start.if_known() >= 0)) return false;

  const int64_t axis = checked_axis(checked_steps(rows.axis), op.fact(0).rank());
  const Value table = sliced(op, op.steady(0), slices);
  const Sequence numbers = filled(op, step_numbers(op, *timing, 1), {true, true}, op.f.number(Type::int64, 0));
  Sequence result = mapped(op, numbers, [&](const Value& steps, const Size& /*count*/) {
    return op.f.gather(table, steps + op.lengths.measured(rows.start), axis);
  });
  result.axis = axis;
  op.give(0, result);
  return true;
}

}  // namespace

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
  if (in_time.takes_all(sequence.whole_size())) {
    op.give(0, sequence);
    return true;
  }
  const Stretch stretch = stretch_of(op, sequence, in_time.start, in_time.end);
  if (stretch.start.is_from_end || !stretch.end.is_from_end) {
    if (stride != 1) fail("it skips steps at one end of the sequence");
    give_steps_at_one_end(op, sequence, stretch, true);
    return true;
  }
  sequence = padded(op, sequence, -checked_steps(stretch.start.offset), stretch.end.offset);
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
