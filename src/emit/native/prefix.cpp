#include "src/emit/native/prefix.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/emit/native/formulas.hpp"

namespace scanify::native {
namespace {

Order order_of(const Part& part) { return part.is_reversed_in(kTime) ? Order::backward : Order::forward; }

/// Gives the order of the steps in which the value is the number of the step.
std::optional<Order> order_of_step_numbers(const Part& part, Scope& scope) {
  const std::vector<Part> history = history_of(part, scope);
  for (const Part& each : history) {
    if (each.runs_in(kTime) && length_of_count(each.name, scope).has_value()) return order_of(each);
  }
  const Part& origin = history.back();
  const NodeProto* cast = scope.producer(origin.name);
  const bool keeps_order = cast != nullptr && is_op(*cast, "Cast") && bits_of(scope.fact(origin.name).type) >= 32;
  return keeps_order ? order_of_step_numbers({input_of(*cast, 0), origin.axes}, scope) : std::nullopt;
}

/// Whether each element of a constant is in this relation to the next one in time.
template <class Relation>
bool holds_in_time(const Tensor& constant, const Part& part, Relation relation) {
  const int64_t axis = std::ranges::find(part.axes, kTime, &Part::Axis::direction) - part.axes.begin();
  const int64_t pairs = std::max<int64_t>(constant.shape()[axis] - 1, 0);
  return std::ranges::equal(to_reals(constant.slice(axis, 0, pairs)), to_reals(constant.slice(axis, 1, pairs)),
                            relation);
}

/// Gives the order of the steps in which the value never falls.
std::optional<Order> rising_order(const Part& part, Scope& scope) {
  const Part origin = origin_of(part, scope);
  const std::optional<Tensor> constant = origin.runs_in(kTime) ? scope.constant(origin.name) : std::nullopt;
  if (!constant) return order_of_step_numbers(part, scope);
  return holds_in_time(*constant, origin, std::less_equal()) ? std::optional(order_of(origin)) : std::nullopt;
}

}  // namespace

std::optional<Order> order_with_padding_last(const Mask& mask, const Size& steps, Scope& scope) {
  const Part& part = mask.part;
  if (part.runs_in(kColumns)) return std::nullopt;
  if (!part.runs_in(kTime)) return steps == 1 ? std::optional(Order::forward) : std::nullopt;
  if (const std::optional<Tensor> constant = scope.constant(part.name)) {
    const auto never_resumes = [&](double now, double next) { return mask.marks_padding ? now <= next : now >= next; };
    return holds_in_time(*constant, part, never_resumes) ? std::optional(order_of(part)) : std::nullopt;
  }
  const NodeProto* node = scope.producer(part.name);
  if (node == nullptr || !is_any_op(*node, {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"})) return std::nullopt;
  const int side_of_step = node->op_type().starts_with("Less") == mask.marks_padding ? 1 : 0;
  const std::optional<Part> step = broadcast_part(input_of(*node, side_of_step), part.axes, scope);
  const std::optional<Part> length = broadcast_part(input_of(*node, 1 - side_of_step), part.axes, scope);
  if (!step || !length || origin_of(*length, scope).runs_in(kTime)) return std::nullopt;
  return rising_order(*step, scope);
}

}  // namespace scanify::native
