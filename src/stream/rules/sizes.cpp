// The length of the sequence, and what is made from it.
#include <algorithm>
#include <cmath>

#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/import/loop/counters.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

/// Replaces the node by the sizes that it computes. Those that do not depend on the length are steady.
bool give_sizes(StreamedNode& op, const Fact& fact) {
  const std::optional<Shape> shape = fact.fixed_shape();
  const auto can_measure = [&](const Size& size) { return op.lengths.can_measure(size); };
  if (!shape || !fact.content || !is_computable(fact.type) || !std::ranges::all_of(*fact.content, can_measure)) {
    return false;
  }
  op.flow.whole.remember(op.node.output(0), fact);
  const Value list = op.lengths.measured(*fact.content);
  const Value value = op.f.cast(op.f.op("Reshape", {list, op.f.ints(*shape)}), fact.type);
  if (std::ranges::any_of(*fact.content, [&](const Size& size) { return op.lengths.varies(size); })) {
    op.give_so_far(0, value);
  } else {
    op.give_steady(0, value);
  }
  return true;
}

bool reads_a_size_that_may_round_up(const StreamedNode& op) {
  return std::ranges::any_of(op.node.input(), [&](const std::string& name) {
    return op.flow.so_far(name) != nullptr && op.flow.so_far(name)->may_round_up;
  });
}

/// A result waits for the latest of its operands.
SoFar joined_operands(const StreamedNode& op) {
  SoFar result{.final_after = 0};
  for_each_read(op.node, [&](const std::string& name) {
    const SoFar* operand = op.flow.so_far(name);
    if (operand == nullptr) return;
    if (result.source.empty() || (result.final_after && !operand->final_after)) result.source = operand->source;
    result.flush = std::max(result.flush, operand->flush);
    const bool becomes_final = result.final_after && operand->final_after;
    result.final_after = becomes_final ? std::max(result.final_after, operand->final_after) : std::nullopt;
  });
  return result;
}

/// A sequence keeps its own length.
bool expand_sequence(StreamedNode& op, Sequence result, Sizes shape) {
  const int64_t added_axes = std::ssize(shape) - op.fact(0).rank();
  if (const int64_t place = result.axis + added_axes; place >= 0) {
    const Size size = std::exchange(shape[place], 1);
    if (size != 1 && !has_size(op, result, size)) fail("its shape does not fit every length");
  }
  if (std::ranges::any_of(shape, [&](const Size& size) { return op.lengths.varies(size); })) {
    fail("it pairs each step with every other one");
  }
  result =
      mapped(op, result, [&](const Value& data, const Size& /*steps*/) { return op.lengths.expanded(data, shape); });
  result.axis += std::max<int64_t>(added_axes, 0);
  op.give(0, result);
  return true;
}

}  // namespace

bool shape_or_size(StreamedNode& op) {
  const Fact data = op.fact(0);
  if (op.sequence(0) == nullptr || !data.shape) return false;
  if (is_op(op.node, "Size")) return give_sizes(op, {Type::int64, Sizes(), Sizes{product_of(*data.shape)}});
  const auto place = [&](int64_t at) { return std::clamp<int64_t>(at < 0 ? at + data.rank() : at, 0, data.rank()); };
  const int64_t start = place(int_attribute(op.node, "start", 0));
  const int64_t end = std::max(start, place(int_attribute(op.node, "end", data.rank())));
  return give_sizes(op,
                    {Type::int64, Sizes{end - start}, Sizes(data.shape->begin() + start, data.shape->begin() + end)});
}

bool divided_length(StreamedNode& op) {
  const Size dividend = op.fact(0).only_element();
  const int64_t divisor = op.fact(1).only_element().if_known().value_or(0);
  if (!op.lengths.follows_the_length(dividend) || divisor < 1 || divisor > kMaxSteps) return false;
  const int64_t slope = op.lengths.line_of(dividend).value_or(Lengths::Line()).slope.number();
  const bool rounds_to_zero = is_op(op.node, "Div") || int_attribute(op.node, "fmod", 0) != 0;
  if (rounds_to_zero && (slope < 0 || (slope == 0 && op.lengths.range_of(dividend).first < 0))) return false;
  const Size quotient = op.lengths.divided(dividend, divisor);
  Fact fact = op.flow.whole.fact(op.node.output(0));
  fact.content = {is_op(op.node, "Mod") ? dividend - (quotient * divisor) : quotient};
  const bool rounds_up_at_first =
      rounds_to_zero && slope > 0 && op.flow.least_value_of(dividend) < 0 && quotient * divisor != dividend;
  if (!reads_a_size_that_may_round_up(op) && !rounds_up_at_first) return give_sizes(op, fact);
  // The size serves the shapes of a sequence that is long enough. The node itself computes the value.
  op.flow.whole.remember(op.node.output(0), fact);
  op.give_so_far(0, op.f.op(op.node.op_type(), {op.f.value(op.node.input(0)), op.f.value(op.node.input(1))},
                            {op.node.attribute().begin(), op.node.attribute().end()}));
  op.flow.so_far_values.at(op.node.output(0)).may_round_up = true;
  return true;
}

bool range(StreamedNode& op) {
  const Size start = whole_number(input_of(op.node, 0), op.flow.whole);
  const Size delta = whole_number(input_of(op.node, 2), op.flow.whole);
  const std::optional<Sequence> span = timing_for(op, whole_number(input_of(op.node, 1), op.flow.whole) - start);
  if (!span || span->is_folded() || !is_known(start) || !(delta.if_known() >= 1)) return false;
  const int64_t step = checked_steps(delta);
  const std::optional<Sequence> timing = timing_for(op, op.lengths.divided(span->length + (step - 1), step));
  if (!timing) return false;
  const Sequence numbers = step_numbers(op, *timing, 1);
  op.give(0, mapped(op, numbers, [&](const Value& steps, const Size& /*count*/) {
            return op.f.cast((steps * op.lengths.measured(delta)) + op.lengths.measured(start), op.fact(0).type);
          }));
  return true;
}

/// An Expand, a Tile or a ConstantOfShape.
bool broadcast(StreamedNode& op) {
  const int operand = op.node.input_size() - 1;
  std::optional<Sizes> shape = op.fact(operand).content;
  if (!shape) return false;
  if (op.sequence(0) != nullptr) return is_op(op.node, "Expand") && expand_sequence(op, *op.sequence(0), *shape);

  const auto varies = [&](const Size& size) { return op.lengths.varies(size); };
  if (std::ranges::count_if(*shape, varies) != 1) return false;
  const int64_t place = std::ranges::find_if(*shape, varies) - shape->begin();
  std::optional<Sequence> timing = timing_for(op, std::exchange((*shape)[place], 1));
  const int64_t from_last = place - std::ssize(*shape);
  const Fact data = operand > 0 ? op.fact(0) : Fact{.shape = Sizes()};
  const bool has_one_step = data.shape && (-from_last > data.rank() || data.dim(from_last) == 1);
  if (!timing) return false;
  if (operand > 0) op.require_steady(op.node.input(0));
  if (!has_one_step) return false;
  timing->axis = std::max(data.rank(), std::ssize(*shape)) + from_last;
  op.give(0, repeated(op, op.run(op.node, {{operand, op.lengths.measured(*shape)}})[0], *timing));
  return true;
}

bool from_values_so_far(StreamedNode& op) {
  SoFar result = joined_operands(op);
  if (op.node.output_size() == 1) {
    Fact fact = op.flow.whole.fact(op.node.output(0));
    bool may_round_up = reads_a_size_that_may_round_up(op);
    const std::optional<Fraction> fraction = op.lengths.ends_with_a_chunk() ? std::nullopt : computed_fraction(op);
    if (fraction && is_floating(fact.type)) {
      result.fraction = fraction;
    } else if (fraction) {
      // A Cast rounds toward zero, which is down for a sequence that is long enough.
      may_round_up = may_round_up || fraction->denominator != 1;
      fact.content = {op.lengths.divided(fraction->numerator, fraction->denominator)};
      op.flow.whole.remember(op.node.output(0), fact);
    }
    const auto varies = [&](const Size& size) { return op.lengths.varies(size); };
    result.may_round_up = may_round_up && std::ranges::any_of(fact.content.value_or(Sizes()), varies);
    if (!result.may_round_up && give_sizes(op, fact)) return true;
  }
  for (const std::string& output : op.node.output()) {
    if (!output.empty()) op.flow.so_far_values[output] = result;
  }
  return false;
}

}  // namespace scanify::stream
