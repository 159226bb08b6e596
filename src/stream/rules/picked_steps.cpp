// A few steps at one end of a sequence. They have no time axis, so a state holds them once the chunks have passed.
#include <algorithm>

#include "src/stream/rules/rules.hpp"
#include "src/target/safe_operators.hpp"

namespace scanify::stream {
namespace {

Fact fact_of_steps(StreamedNode& op, const Sequence& sequence, const Size& count) {
  return {op.fact(0).type, op.lengths.shape_with(sequence, count)};
}

Value as_result(StreamedNode& op, const Value& steps, const Sequence& sequence, const Size& count, bool keeps_axis) {
  const Fact fact = fact_of_steps(op, sequence, count);
  op.flow.whole.remember(op.node.output(0), keeps_axis ? fact : fact.step(sequence.axis));
  return keeps_axis ? steps : op.f.squeeze(steps, sequence.axis);
}

/// Each of the steps is taken from the chunk that holds it. The sequence must have no prefix.
Value collected(StreamedNode& op, const Sequence& sequence, int64_t start, int64_t count) {
  NodeFactory& f = op.f;
  const Fact fact = fact_of_steps(op, sequence, count);
  const States::Carried carried = op.flow.states.carry(label_of(op.node), "first", fact);
  const Value places =
      f.count_to(f.ints({count})) + f.ints({start - sequence.lead}) - (op.flow.position * f.ints({sequence.rate}));
  const Value last = op.lengths.measured(op.lengths.chunk_steps(sequence) - 1);
  const Value steps =
      f.gather(f.value(sequence.chunk), at_most(at_least(places, f.ints({0}), f), last, f), sequence.axis);
  const Value has_passed = f.op("Less", {with_later_axes(places, fact.rank() - sequence.axis - 1, f), f.ints({0})});
  const Value kept = for_onnxruntime::where(has_passed, carried.before, steps, f);
  op.flow.states.keep(carried, kept);
  return kept;
}

/// Gives steps that end with the last `count` of the sequence so far.
Value latest_steps(StreamedNode& op, const Sequence& sequence, int64_t count) {
  States& states = op.flow.states;
  if (op.lengths.ends_with_a_chunk()) {
    const int64_t missing = count - (sequence.rate * op.flow.least_units);
    return states.with_history({label_of(op.node)}, sequence, {.before = std::max<int64_t>(missing, 0)});
  }
  NodeFactory& f = op.f;
  const Fact fact = fact_of_steps(op, sequence, count);
  const States::Carried carried = states.carry(label_of(op.node), "last", fact, states.end_of_prefix(sequence, count));
  const StepsInside inside = steps_inside(op, sequence, {.start = true, .end = true});
  const Value joined = f.concat({carried.before, f.value(sequence.chunk)}, sequence.axis);
  const Value kept = f.gather(joined, inside.first + inside.count + f.count_to(f.ints({count})), sequence.axis);
  f.scope().remember(kept.name, fact);
  states.keep(carried, kept);
  return kept;
}

}  // namespace

void give_first_steps(StreamedNode& op, const Sequence& sequence, int64_t start, int64_t end, bool keeps_axis) {
  const int64_t count = end - start;
  if (const Value steps = steps_of_first_chunk(op, sequence, start, end)) {
    const States::Carried carried =
        op.flow.states.carry(label_of(op.node), "first", fact_of_steps(op, sequence, count), steps);
    op.flow.states.keep(carried, carried.before);
    op.give_steady(0, as_result(op, carried.before, sequence, count, keeps_axis));
    return;
  }
  if (op.flow.request.seems_unrolled) fail("it picks a step by its number, which only one chunk has");
  const Sequence source = delayed(op, sequence, 0);
  op.give_so_far(0, as_result(op, collected(op, source, start, count), source, count, keeps_axis), &source);
  op.flow.so_far_values.at(op.node.output(0)).final_after = ceil_div(end - source.lead, source.rate);
}

void give_last_steps(StreamedNode& op, Sequence sequence, int64_t start, int64_t end, bool keeps_axis) {
  NodeFactory& f = op.f;
  sequence = without_uncertain_steps(op, sequence);
  const Value steps = latest_steps(op, sequence, -start);
  const int64_t stop = end < 0 ? end : kToTheEnd;
  if (end - start == 1 || -start <= op.flow.least_value_of(sequence.length)) {
    const Value picked = f.slice(steps, sequence.axis, start, stop);
    op.give_so_far(0, as_result(op, picked, sequence, end - start, keeps_axis), &sequence);
    return;
  }
  // A short sequence has fewer steps than the Slice asks for.
  const Value count = at_most(op.lengths.measured(sequence.length), f.ints({-start}), f);
  const Value picked =
      f.op("Slice", {steps, f.size(steps, sequence.axis) - count, f.ints({stop}), f.ints({sequence.axis})});
  op.give_so_far(0, as_result(op, picked, sequence, kUnknown, keeps_axis), &sequence);
}

}  // namespace scanify::stream
