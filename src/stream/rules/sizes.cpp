// The length of the sequence, and what is made from it.
#include <algorithm>
#include <cmath>

#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/import/loop/counters.hpp"
#include "src/stream/frozen_constants.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

/// Replaces the node by the sizes that it computes. Those that do not depend on the length are steady.
bool give_sizes(Visit& it, const Fact& fact) {
  const std::optional<Shape> shape = fact.fixed_shape();
  const auto can_measure = [&](const Size& size) { return it.lengths.can_measure(size); };
  if (!shape || !fact.content || !is_computable(fact.type) || !std::ranges::all_of(*fact.content, can_measure)) {
    return false;
  }
  it.flow.whole.remember(it.node.output(0), fact);
  const Value list = it.lengths.measured(*fact.content);
  const Value value = it.f.cast(it.f.op("Reshape", {list, it.f.ints(*shape)}), fact.type);
  if (std::ranges::any_of(*fact.content, [&](const Size& size) { return it.lengths.varies(size); })) {
    it.give_so_far(0, value);
  } else {
    it.give_steady(0, value);
  }
  return true;
}

bool reads_a_size_that_may_round_up(const Visit& it) {
  return std::ranges::any_of(it.node.input(), [&](const std::string& name) {
    return it.flow.so_far(name) != nullptr && it.flow.so_far(name)->may_round_up;
  });
}

/// The timing of a sequence that is made to have this size. All its steps so far are known.
std::optional<Sequence> timing_for(Visit& it, const Size& size) {
  const std::optional<Lengths::Line> line = it.lengths.line_of(size);
  if (!line || line->slope.terms().size() != 1 || !line->slope.is_positive()) return std::nullopt;
  const Size::Term slope = line->slope.terms()[0];
  const Size batch = product_of(slope.symbols);
  const Size extra = line->offset.divided_exactly(batch);
  if (!is_known(extra) || line->slope.denominator() != 1) return std::nullopt;
  return Sequence{.rate = slope.coefficient, .lead = checked_steps(extra), .extra = extra.number(), .outer = batch};
}

/// A sequence keeps its own length.
bool expand_sequence(Visit& it, Sequence result, Sizes shape) {
  const int64_t added_axes = std::ssize(shape) - it.fact(0).rank();
  if (const int64_t place = result.axis + added_axes; place >= 0) {
    const Size size = std::exchange(shape[place], 1);
    const bool is_frozen = is_known(size) && size == it.traced_size(0, result.axis);
    if (size != 1 && size != it.lengths.whole_size(result) && !is_frozen) fail("its shape does not fit every length");
  }
  if (std::ranges::any_of(shape, [&](const Size& size) { return it.lengths.varies(size); })) {
    fail("it pairs each step with every other one");
  }
  result =
      mapped(it, result, [&](const Value& data, const Size& /*steps*/) { return it.lengths.expanded(data, shape); });
  result.axis += std::max<int64_t>(added_axes, 0);
  it.give(0, result);
  return true;
}

}  // namespace

bool shape_or_size(Visit& it) {
  const Fact data = it.fact(0);
  if (it.sequence(0) == nullptr || !data.shape) return false;
  if (is_op(it.node, "Size")) return give_sizes(it, {Type::int64, Sizes(), Sizes{product_of(*data.shape)}});
  const auto place = [&](int64_t at) { return std::clamp<int64_t>(at < 0 ? at + data.rank() : at, 0, data.rank()); };
  const int64_t start = place(int_attribute(it.node, "start", 0));
  const int64_t end = std::max(start, place(int_attribute(it.node, "end", data.rank())));
  return give_sizes(it,
                    {Type::int64, Sizes{end - start}, Sizes(data.shape->begin() + start, data.shape->begin() + end)});
}

/// Once a piece is a multiple of the divisor, the remainder is the same after every piece.
bool divided_length(Visit& it) {
  const std::optional<Lengths::Line> line = it.lengths.line_of(it.fact(0).only_element());
  const int64_t divisor = it.fact(1).only_element().if_known().value_or(0);
  if (!line || !all_known({line->slope, line->offset}) || divisor < 1 || divisor > kMaxSteps) return false;
  const bool rounds_down =
      line->slope.number() > 0 || (is_op(it.node, "Mod") && int_attribute(it.node, "fmod", 0) == 0);
  if (!rounds_down) return false;
  require_multiple(line->slope.number(), divisor);
  const int64_t offset = line->offset.number();
  Fact fact = it.flow.whole.fact(it.node.output(0));
  fact.content = {is_op(it.node, "Mod")
                      ? floor_mod(offset, divisor)
                      : (it.lengths.units() * (line->slope.number() / divisor)) + floor_div(offset, divisor)};
  const bool rounds_to_zero = is_op(it.node, "Div") || int_attribute(it.node, "fmod", 0) != 0;
  const bool starts_negative = (line->slope.number() * it.flow.least_units) + offset < 0;
  const bool rounds_up_at_first = rounds_to_zero && starts_negative && offset % divisor != 0;
  if (!reads_a_size_that_may_round_up(it) && !rounds_up_at_first) return give_sizes(it, fact);
  // The size serves the shapes of a sequence that is long enough. The node itself computes the value.
  it.flow.whole.remember(it.node.output(0), fact);
  it.give_so_far(0, it.f.op(it.node.op_type(), {it.f.value(it.node.input(0)), it.f.value(it.node.input(1))},
                            {it.node.attribute().begin(), it.node.attribute().end()}));
  it.flow.so_far_values.at(it.node.output(0)).may_round_up = true;
  return true;
}

bool range(Visit& it) {
  const Size start = whole_number(input_of(it.node, 0), it.flow.whole);
  const Size delta = whole_number(input_of(it.node, 2), it.flow.whole);
  const std::optional<Sequence> span = timing_for(it, whole_number(input_of(it.node, 1), it.flow.whole) - start);
  if (!span || span->is_folded() || !is_known(start) || !(delta.if_known() >= 1)) return false;
  require_multiple(span->rate, checked_steps(delta));
  const int64_t extra = ceil_div(span->extra, delta.number());
  const Sequence numbers = step_numbers(it, {.rate = span->rate / delta.number(), .lead = extra, .extra = extra}, 1);
  it.give(0, mapped(it, numbers, [&](const Value& steps, const Size& /*count*/) {
            return it.f.cast((steps * it.lengths.measured(delta)) + it.lengths.measured(start), it.fact(0).type);
          }));
  return true;
}

/// An Expand, a Tile or a ConstantOfShape.
bool broadcast(Visit& it) {
  const int operand = it.node.input_size() - 1;
  std::optional<Sizes> shape = it.fact(operand).content;
  if (!shape) return false;
  if (it.sequence(0) != nullptr) return is_op(it.node, "Expand") && expand_sequence(it, *it.sequence(0), *shape);

  const auto varies = [&](const Size& size) { return it.lengths.varies(size); };
  if (std::ranges::count_if(*shape, varies) != 1) return false;
  const int64_t place = std::ranges::find_if(*shape, varies) - shape->begin();
  std::optional<Sequence> timing = timing_for(it, std::exchange((*shape)[place], 1));
  const int64_t from_last = place - std::ssize(*shape);
  const Fact data = operand > 0 ? it.fact(0) : Fact{.shape = Sizes()};
  const bool has_one_step = data.shape && (-from_last > data.rank() || data.dim(from_last) == 1);
  if (!timing) return false;
  if (operand > 0) it.require_steady(it.node.input(0));
  if (!has_one_step) {
    if (!is_op(it.node, "Expand") || !it.flow.traced || !is_known(data.dim(from_last))) return false;
    timing->axis = data.rank() + from_last;
    return expand_sequence(it, continued(it, 0, *timing), *shape);
  }
  timing->axis = std::max(data.rank(), std::ssize(*shape)) + from_last;
  it.give(0, repeated(it, it.run(it.node, {{operand, it.lengths.measured(*shape)}})[0], *timing));
  return true;
}

bool from_values_so_far(Visit& it) {
  SoFar result;
  if (it.node.output_size() == 1) {
    const Fact fact = it.flow.whole.fact(it.node.output(0));
    const auto varies = [&](const Size& size) { return it.lengths.varies(size); };
    result.may_round_up =
        reads_a_size_that_may_round_up(it) && std::ranges::any_of(fact.content.value_or(Sizes()), varies);
    if (!result.may_round_up && give_sizes(it, fact)) return true;
  }
  for_each_read(it.node, [&](const std::string& name) {
    const SoFar* operand = it.flow.so_far(name);
    if (operand == nullptr) return;
    if (!operand->obstacle.empty()) it.require_steady(name);
    if (result.source.empty()) result.source = operand->source;
    result.traced_steps = std::max(result.traced_steps, operand->traced_steps);
  });
  if (result.traced_steps > 1) refuse_frozen_counts(it, result.traced_steps);
  for (const std::string& output : it.node.output()) {
    if (!output.empty()) it.flow.so_far_values[output] = result;
  }
  return false;
}

}  // namespace scanify::stream
