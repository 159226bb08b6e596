#include "src/stream/ends.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/target/safe_operators.hpp"

namespace scanify::stream {
namespace {

std::optional<Tensor> constant_in(const Value& value, NodeFactory& f) {
  return repeated_constant(f.name_of(value), f.scope());
}

bool is_finite_constant(const Value& value, NodeFactory& f) {
  const std::optional<Tensor> constant = constant_in(value, f);
  return constant && (!is_floating(constant->type()) || all_finite(*constant));
}

/// Accelerators lack Where, so it is used only if a product with the mask could give NaN.
Value overwritten(StreamedNode& op, const Sequence& sequence, Ends ends, const Value& filler) {
  NodeFactory& f = op.f;
  const Value chunk = f.value(sequence.chunk);
  const Type type = f.fact(chunk).type;
  const auto inside = [&](Type as) { return op.flow.masks.inside_as(as, sequence, ends); };
  const std::optional<Tensor> constant = constant_in(filler, f);
  const bool product_clears = can_multiply(type) && (sequence.is_finite || !is_floating(type));
  if (product_clears && is_finite_constant(filler, f)) {
    const bool is_zero = is_zeros(f.name_of(filler), f.scope());
    return (chunk * inside(type)) + (is_zero ? Value() : (f.number(type, 1) - inside(type)) * filler);
  }
  if (product_clears && constant && constant->size() == 1 && std::isinf(to_reals(*constant)[0])) {
    const Value upper = signed_infinity(inside(type), type, f);
    return to_reals(*constant)[0] < 0 ? f.op("Min", {chunk, upper}) : f.op("Max", {chunk, f.op("Neg", {upper})});
  }
  return for_onnxruntime::where(inside(Type::boolean), chunk, filler, f);
}

/// Counts `count` more steps in front, to which `steps` broadcasts. Those that no chunk has room for join the prefix.
void extend_in_front(StreamedNode& op, Sequence& sequence, int64_t count, const Value& steps) {
  NodeFactory& f = op.f;
  if (count < 0) {
    cut_prefix(op, sequence, -count, sequence.lead);
  } else if (count > 0 && sequence.lead + count > 0) {
    const bool is_own_state = op.flow.own_states.is_continued(steps.name);
    Value prefix = is_own_state ? steps : op.lengths.expanded(steps, op.lengths.shape_with(sequence, count));
    if (sequence.lead > 0) prefix = f.concat({prefix, f.folded(sequence.prefix)}, sequence.axis);
    if (sequence.lead < 0) prefix = f.slice(prefix, sequence.axis, 0, sequence.lead + count);
    sequence.prefix = f.name_of(prefix);
  }
  sequence.lead += count;
  sequence.length = sequence.length + count;
}

/// For each step of the chunk, how many steps the sequence would need more to have it, up to `most`.
Value distances_past_the_end(StreamedNode& op, const Sequence& sequence, int64_t most) {
  NodeFactory& f = op.f;
  const Value distances = numbers_in_chunk(op, sequence) - op.lengths.measured(sequence.length - 1);
  return at_most(at_least(distances, f.ints({0}), f), f.ints({most}), f);
}

}  // namespace

Sequence filled(StreamedNode& op, Sequence sequence, Ends ends, const Value& filler) {
  if (ends.end) sequence = without_uncertain_steps(op, sequence);
  const Value inside = op.flow.masks.inside(sequence, ends);
  if (!inside) return sequence;
  Value& chunk = op.flow.filled_chunks[{sequence.chunk, inside.name, op.f.name_of(filler)}];
  if (!chunk) {
    chunk = op.flow.f.value(overwritten(op, sequence, ends, filler).name);
    op.f.scope().remember(chunk.name, op.f.scope().fact(sequence.chunk));
  }
  sequence.chunk = chunk.name;
  sequence.repeats = false;
  return sequence;
}

void extend(StreamedNode& op, Sequence& sequence, const Size& count) {
  // The caller of the stream must be able to compute the length.
  const bool has_a_formula = op.lengths.formula_of(sequence.length + count).has_value();
  sequence.length = sequence.length + (has_a_formula ? count : op.lengths.make_constant(count));
}

Sequence padded(StreamedNode& op, Sequence sequence, int64_t before, const Size& after, const Value& filler) {
  if (before == 0 && after == 0) return sequence;
  require_plain_axis(sequence);
  const auto [least, most] = op.lengths.range_of(after);
  if (before != 0 || checked_steps(least) < 0) sequence = without_pending_front(op, sequence);
  const Ends ends{.start = before > 0, .end = checked_steps(most) > 0};
  if (ends.start || ends.end) {
    sequence = filled(op, sequence, ends, filler);
    sequence.repeats = false;
    sequence.is_finite = sequence.is_finite && (!filler || is_finite_constant(filler, op.f));
  }
  extend_in_front(op, sequence, before, filler);
  extend(op, sequence, least == most ? least : after);
  return sequence;
}

Sequence with_front(StreamedNode& op, Sequence sequence, const Value& steps, int64_t count) {
  require_plain_axis(sequence);
  NodeFactory& f = op.f;
  if (sequence.lead < 0 && count > 0) {
    const Value places = at_most(at_least(numbers_in_chunk(op, sequence), f.ints({-count}), f), f.ints({-1}), f);
    sequence = filled(op, sequence, {.start = true}, f.gather(steps, places, sequence.axis));
  }
  sequence.repeats = false;
  sequence.is_finite = sequence.is_finite && is_finite_constant(steps, f);
  extend_in_front(op, sequence, count, steps);
  return sequence;
}

Sequence with_end(StreamedNode& op, Sequence sequence, const Value& steps, int64_t count) {
  if (count == 0) return sequence;
  require_plain_axis(sequence);
  NodeFactory& f = op.f;
  sequence = without_uncertain_steps(op, sequence);
  const Value places = distances_past_the_end(op, sequence, count) - f.ints({1});
  sequence = filled(op, sequence, {.end = true}, f.gather(steps, places, sequence.axis));
  sequence.is_finite = sequence.is_finite && is_finite_constant(steps, f);
  extend(op, sequence, count);
  return sequence;
}

Sequence with_copied_front(StreamedNode& op, const Sequence& sequence, CopiedPadding padding) {
  require_plain_axis(sequence);
  const auto [count, reflects] = padding;
  if (const Value first = steps_of_first_chunk(op, sequence, reflects ? 1 : 0, reflects ? count + 1 : 1)) {
    Sequence result = reflects ? with_front(op, sequence, op.f.reverse(first, sequence.axis), count)
                               : padded(op, sequence, count, 0, first);
    result.is_finite = sequence.is_finite;
    return result;
  }
  if (op.lengths.ends_with_a_chunk()) fail("it reads past the end of the chunk");
  Sequence result = delayed(op, sequence, 0);
  result.pending_front = padding;
  return result;
}

Sequence with_copied_end(StreamedNode& op, Sequence sequence, const Size& count, bool reflects) {
  require_plain_axis(sequence);
  NodeFactory& f = op.f;
  const int64_t most = checked_steps(op.lengths.range_of(count).second);
  sequence = without_uncertain_steps(op, sequence);
  const int64_t factor = reflects ? 2 : 1;
  const Value steps = op.flow.states.with_history({label_of(op.node)}, sequence, {.before = factor * most});
  const Value places = f.count_to(op.lengths.measured(op.lengths.chunk_steps(sequence))) + f.ints({factor * most});
  const Value sources = places - (distances_past_the_end(op, sequence, most) * f.ints({factor}));
  const Value copied = f.gather(steps, sources, sequence.axis);
  f.scope().remember(copied.name, f.scope().fact(sequence.chunk));
  sequence.chunk = copied.name;
  sequence.repeats = false;
  extend(op, sequence, count);
  return sequence;
}

Value steps_of_first_chunk(StreamedNode& op, const Sequence& sequence, int64_t start, int64_t end) {
  require_plain_axis(sequence);
  if (end > (sequence.rate * op.flow.least_units) + std::min(sequence.lead, op.lengths.extra_steps(sequence))) {
    return {};
  }
  NodeFactory& f = op.f;
  const Value chunk = f.value(sequence.chunk);
  if (sequence.lead <= 0) return f.slice(chunk, sequence.axis, start - sequence.lead, end - sequence.lead);
  return f.slice(f.concat({f.value(sequence.prefix), chunk}, sequence.axis), sequence.axis, start, end);
}

StepsInside steps_inside(StreamedNode& op, const Sequence& sequence, Ends ends) {
  const Value all = op.lengths.measured(op.lengths.chunk_steps(sequence));
  const auto count = [&](Ends of) {
    const Value inside = op.flow.masks.inside(sequence, of);
    return inside ? op.f.cast(op.f.reduce("ReduceSum", inside, {0}), Type::int64) : all;
  };
  return {.first = all - count({.start = true}), .count = count(ends)};
}

}  // namespace scanify::stream
