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

/// The constants, each one number, by which the node or one in its subgraphs multiplies or divides. One below 1 is
/// given as its reciprocal.
std::vector<double> factors_of(const NodeProto& node, Scope& scope) {
  std::vector<double> factors;
  for (const GraphProto* body : subgraphs(node)) {
    Scope inside(scope, *body, std::vector<Fact>(body->input_size()));
    for (const NodeProto& inner : body->node()) {
      std::ranges::copy(factors_of(inner, inside), std::back_inserter(factors));
    }
  }
  for (int at = 0; at < node.input_size() && is_any_op(node, {"Div", "Mul"}); ++at) {
    const std::optional<Tensor> constant = scope.constant(node.input(at));
    if (!constant || constant->size() == 0 || constant->size() > kMaxFilledElements) continue;
    const auto [least, most] = std::ranges::minmax(to_reals(*constant));
    if (least == most && least > 0 && least != 1) factors.push_back(std::max(least, 1 / least));
  }
  return factors;
}

/// With a frozen length, `sum / T` has become `sum / 20`, and a repeat for each step a repeat of 20.
void refuse_frozen_counts(Visit& it, int64_t traced_steps) {
  const auto steps = static_cast<double>(traced_steps);
  const auto is_close = [](double a, double b) { return std::abs(a - b) < 1e-3 * std::min(b, 10.0); };
  for (const double factor : factors_of(it.node, it.flow.whole)) {
    const bool is_multiple = factor >= steps / 2 && is_close(factor, std::round(factor / steps) * steps);
    if (is_multiple || is_close(factor, steps - 1) || is_close(factor, steps + 1) ||
        is_close(factor, std::sqrt(steps))) {
      fail_as_ambiguous(fmt::format("its factor of {:g} may follow from the {} steps", factor, traced_steps));
    }
  }
  const auto may_be_time = [&](const Size& size) { return size == traced_steps || size == it.flow.frozen_length; };
  if (is_any_op(it.node, {"Expand", "Tile"}) &&
      std::ranges::any_of(it.fact(1).content.value_or(Sizes()), may_be_time)) {
    fail_as_ambiguous("it may repeat a value of the whole sequence for each step");
  }
}

}  // namespace

void warn_of_frozen_factors(Visit& it) {
  const auto is_the_length = [&](double factor) {
    return std::abs(factor - static_cast<double>(it.flow.frozen_length)) < 1e-3;
  };
  if (it.flow.traced && std::ranges::any_of(factors_of(it.node, it.flow.whole), is_the_length)) {
    // As in 20 * log10(x). If it were the length, each step would depend on the whole sequence.
    it.warn(fmt::format("it scales by the frozen length of {}, which was taken for a constant", it.flow.frozen_length));
  }
}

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
  return give_sizes(it, fact);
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
  if (it.node.output_size() == 1 && give_sizes(it, it.flow.whole.fact(it.node.output(0)))) return true;
  SoFar result;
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
