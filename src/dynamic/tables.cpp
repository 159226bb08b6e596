// Constants that have one entry for each traced step.

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "src/dynamic/rules.hpp"
#include "src/import/recurrent_axes.hpp"

namespace scanify::dynamic {
namespace {

/// The whole number by which all elements grow from each place on the axis to the next, if there is one.
std::optional<int64_t> growth_along(const Tensor& tensor, int64_t axis) {
  const int64_t gaps = tensor.shape().at(axis) - 1;
  if (gaps < 1 || tensor.size() == 0 || tensor.slice(axis, 0, gaps).bytes() == tensor.slice(axis, 1, gaps).bytes()) {
    return 0;
  }
  const std::vector<double> earlier = to_reals(tensor.slice(axis, 0, gaps));
  const std::vector<double> later = to_reals(tensor.slice(axis, 1, gaps));
  const double growth = later[0] - earlier[0];
  const bool is_even = std::ranges::equal(earlier, later, [&](double a, double b) { return b - a == growth; });
  if (!is_even || growth != std::round(growth) || std::abs(growth) > kPastTheEnd) return std::nullopt;
  return static_cast<int64_t>(growth);
}

/// The axes of a node's operands that run side by side with this axis of its first result.
std::optional<OperandAxes> axes_that_give(const NodeProto& node, int64_t axis, Scope& scope) {
  for (int64_t own = 0; own < scope.fact(input_of(node, 0)).rank(); ++own) {
    const std::optional<AxisLink> link = link_of(node, scope, 0, own);
    if (link && link->outputs[0] == axis) return link->inputs;
  }
  return std::nullopt;
}

/// Whether a value is the same at each place on the axis, as far as `depth` nodes back can show.
bool repeats_along(const std::string& name, int64_t axis, Scope& scope, int depth = 8) {
  const Fact fact = scope.fact(name);
  if (fact.dim(axis) == 1 || is_zeros(name, scope)) return true;
  if (const std::optional<Tensor> constant = repeated_constant(name, scope)) return growth_along(*constant, axis) == 0;
  const NodeProto* node = scope.producer(name);
  if (node == nullptr || depth == 0) return false;
  if (is_op(*node, "ConstantOfShape")) return true;
  if (is_any_op(*node, {"Expand", "Tile"})) {
    const int64_t own = axis + scope.fact(input_of(*node, 0)).rank() - fact.rank();
    return scope.fact(input_of(*node, 0)).shape &&
           (own < 0 || repeats_along(input_of(*node, 0), own, scope, depth - 1));
  }
  const std::optional<OperandAxes> axes = axes_that_give(*node, axis, scope);
  for (int at = 0; axes && at < node->input_size(); ++at) {
    const std::optional<int64_t> linked = (*axes)[at];
    if (linked && !repeats_along(node->input(at), *linked, scope, depth - 1)) return false;
  }
  return axes.has_value();
}

/// A table that counts may start at a number such as `-T`, which would not follow another length.
void refuse_traced_start(TracedNode& op, const std::string& name, const Tensor& table, int64_t axis) {
  constexpr double kLargestOrdinaryStart = 4;
  const int64_t size = table.shape()[axis];
  const auto starts_by_itself = [&](double first, double second) {
    const double steps_from_zero = first / (second - first);
    const bool ends_near_zero = std::abs(steps_from_zero + static_cast<double>(size)) <= 1;
    return !ends_near_zero && steps_from_zero >= -kLargestOrdinaryStart &&
           !is_a_fraction_of(size, std::abs(steps_from_zero)) &&
           !is_a_fraction_of(op.trace.length, std::abs(steps_from_zero));
  };
  if (std::ranges::equal(to_reals(table.slice(axis, 0, 1)), to_reals(table.slice(axis, 1, 1)), starts_by_itself)) {
    return;
  }
  fail_as_ambiguous(fmt::format("{} counts the steps from a number that may follow from that length", quote(name)));
}

/// The numbers from 0 up to `end`, which is a list of one, along one axis of a tensor of this rank.
Value range_along(int64_t axis, int64_t rank, const Value& end, int64_t stride, NodeFactory& f) {
  const Value range = f.op("Range", {f.number(Type::int64, 0), f.squeeze(end, 0), f.squeeze(f.ints({stride}), 0)});
  Ints other_axes = first_numbers(rank);
  std::erase(other_axes, axis);
  return other_axes.empty() ? range : f.unsqueeze(range, other_axes);
}

/// Gives the linked operands that have the traced length the size of the dynamic one.
void extend_linked_operands(TracedNode& op, const OperandAxes& linked) {
  for (int dynamic = 0; dynamic < std::ssize(linked); ++dynamic) {
    const std::optional<int64_t> own_axis = linked[dynamic];
    const std::optional<DynamicAxis> like = own_axis ? op.dynamic_axis(dynamic, *own_axis) : std::nullopt;
    if (!like) continue;
    for (int at = 0; at < std::ssize(linked); ++at) {
      const std::optional<int64_t> axis = linked[at];
      if (!axis || op.dynamic_axis(at, *axis) || like->size == 1 || op.input(at).dim(*axis) != like->size) continue;
      extend_operand(op, at, checked_axis(*axis, op.rank(at)), op.measure(dynamic, like->axis));
    }
    return;
  }
}

/// The axes that a Scan iterates over. It gives none for any other node.
OperandAxes scanned_axes(const NodeProto& node) {
  const int64_t states = node.input_size() - int_attribute(node, "num_scan_inputs", 0);
  OperandAxes axes(node.input_size());
  for (int64_t at = std::max<int64_t>(states, 0); at < node.input_size(); ++at) {
    axes[at] = listed_int(node, "scan_input_axes", at - states);
  }
  return axes;
}

/// The value, going on to `size` along the axis. It is absent if a table behind it neither repeats nor counts.
Value extended(TracedNode& op, const std::string& name, int64_t axis, const Value& size, int depth = 8) {
  NodeFactory& f = op.f;
  const Fact fact = op.scope.fact(name);
  const auto first = [&] { return f.slice(f.folded(name), axis, 0, 1); };
  if (repeats_along(name, axis, op.scope)) {
    Values shape(fact.rank(), f.ints({1}));
    shape[axis] = size;
    return f.op("Expand", {first(), f.concat(shape, 0)});
  }
  if (const std::optional<Tensor> table = op.scope.constant(name)) {
    const std::optional<int64_t> growth = growth_along(*table, axis);
    if (!growth || fact.dim(axis) == 2) return {};
    refuse_traced_start(op, name, *table, axis);
    op.is_guessed = true;
    return first() + f.cast(range_along(axis, fact.rank(), size, 1, f) * f.ints({*growth}), fact.type);
  }

  // A mask such as `arange(T) < lengths` is computed again, from longer tables.
  const NodeProto* node = op.scope.producer(name);
  const bool is_computed = node != nullptr && depth > 0 && node->output_size() == 1 && is_repeatable(*node);
  if (!is_computed) return {};
  const std::optional<OperandAxes> axes = axes_that_give(*node, axis, op.scope);
  if (!axes || is_op(*node, "Reshape")) return {};  // The shape of a Reshape holds the traced length.
  Values inputs;
  for (int at = 0; at < node->input_size(); ++at) {
    const std::string& input = node->input(at);
    const std::optional<int64_t> own = (*axes)[at];
    const bool has_the_steps = own && op.scope.fact(input).dim(*own) != 1;
    inputs.push_back(has_the_steps ? extended(op, input, *own, size, depth - 1) : f.value(input));
    if (has_the_steps && !inputs.back()) return {};
  }
  return f.copy(*node, inputs)[0];
}

}  // namespace

void extend_operand(TracedNode& op, int operand, int64_t axis, const Value& size) {
  const std::string& name = op.node.input(operand);
  const bool broadcasts = traits_of(op.node).elements == Elements::pointwise || is_op(op.node, "Expand");
  const Value longer = broadcasts && repeats_along(name, axis, op.scope) ? op.f.slice(op.f.folded(name), axis, 0, 1)
                                                                         : extended(op, name, axis, size);
  if (!longer) {
    fail_as_ambiguous(fmt::format(
        "{} has a value of its own for each of those steps (if it comes from an input, name that input's axis too)",
        quote(name)));
  }
  op.replace_operand(operand, longer);
}

void extend_operands(TracedNode& op) {
  if (is_op(op.node, "Scan")) extend_linked_operands(op, scanned_axes(op.node));
  OperandAxes axes(op.node.input_size());
  for (int at = 0; at < op.node.input_size(); ++at) {
    for (const DynamicAxis& dynamic : op.dynamic_axes(at)) axes[at] = dynamic.axis;
  }
  std::optional<AxisLink> link;
  try {
    link = link_along(op, axes);
  } catch (const InputError&) {
    return;  // If an operand needed extending, the node will not fit the longer length.
  }
  if (link) extend_linked_operands(op, link->inputs);
}

/// PyTorch's `unfold` becomes a table of indices. Its frames follow each other along the axis that makes them shortest,
/// and go on to the end.
void repair_gather(TracedNode& op) {
  if (repair_step_index(op)) return;
  const std::optional<DynamicAxis> data = op.dynamic_axis(0, int_attribute(op.node, "axis", 0));
  const std::optional<Tensor> indices = op.constant(1);
  if (!data || !indices || !is_known(data->size) || indices->size() < 2) return;

  const auto [least, last] = std::ranges::minmax(to_ints(*indices));
  std::multimap<int64_t, int64_t> axes_by_frame_end;
  for (int64_t axis = 0; axis < indices->rank() && least >= 0; ++axis) {
    const int64_t stride = growth_along(*indices, axis).value_or(0);
    if (stride > 0 && last >= data->size.number() - stride) {
      axes_by_frame_end.emplace(std::ranges::max(to_ints(indices->slice(axis, 0, 1))), axis);
    }
  }
  if (axes_by_frame_end.empty() || axes_by_frame_end.count(axes_by_frame_end.begin()->first) > 1) {
    fail_as_ambiguous("the steps that it picks do not show how they would go on");
  }
  const auto [frame_end, axis] = *axes_by_frame_end.begin();
  const int64_t stride = growth_along(*indices, axis).value_or(0);
  data->require_even_growth(stride);

  NodeFactory& f = op.f;
  const Value starts = range_along(axis, indices->rank(), op.measure(0, data->axis) - f.ints({frame_end}), stride, f);
  op.replace_operand(1, starts + f.constant(cast(indices->slice(axis, 0, 1), Type::int64), "frame"));
  op.is_guessed = true;
}

/// TorchScript exports `x[..., :2] = y` with every index written out. One coordinate then counts the steps, and the
/// others are the same at each step.
void repair_scatter(TracedNode& op) {
  const std::optional<Tensor> indices = op.constant(1);
  const int64_t last = indices && indices->size() > 0 ? indices->rank() - 1 : 0;
  for (int64_t axis = 0; indices && axis < last; ++axis) {
    Ints growths;
    for (int64_t at = 0; at < indices->shape()[last]; ++at) {
      growths.push_back(growth_along(indices->slice(last, at, 1), axis).value_or(-1));
    }
    const int64_t coordinate = std::ranges::find(growths, 1) - growths.begin();
    const bool counts_steps = coordinate < std::ssize(growths) &&
                              std::ranges::count(growths, 0) + 1 == std::ssize(growths) &&
                              op.input(0).dim(coordinate) == indices->shape()[axis] &&
                              all_zero(indices->slice(last, coordinate, 1).slice(axis, 0, 1));
    if (!counts_steps || !(op.dynamic_axis(0, coordinate) || op.dynamic_axis(2, axis))) continue;

    NodeFactory& f = op.f;
    const Value size = op.dynamic_axis(0, coordinate) ? op.measure(0, coordinate) : op.measure(2, axis);
    const Value steps = range_along(axis, indices->rank(), size, 1, f) * f.ints(growths);
    op.replace_operand(1, steps + f.constant(indices->slice(axis, 0, 1), "indices"));
    extend_linked_operands(op, {coordinate, std::nullopt, axis});
    return;
  }
  extend_operands(op);
}

}  // namespace scanify::dynamic
