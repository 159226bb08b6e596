// Reads the nodes of a graph as expressions.

#include <algorithm>
#include <numeric>
#include <set>

#include "onnx_rewrite/analysis/lists.hpp"
#include "onnx_rewrite/analysis/node_view.hpp"
#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/expressions/expressions.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/operators/slice.hpp"
#include "onnx_rewrite/passes/simplify/no_ops.hpp"

namespace onnx_rewrite {
namespace {

/// The place that an index picks along an axis. It gives nothing if that is unknown or out of range.
std::optional<int64_t> place_along(const Fact& data, int64_t axis, const Fact& index) {
  const std::optional<int64_t> size = data.dim(axis).if_known();
  const std::optional<int64_t> given = index.only_element().if_known();
  if (!size || !given || *given < -*size || *given >= *size) return std::nullopt;
  return checked_axis(*given, *size);
}

/// Whether a Slice such as `x[:512]` takes all of an axis only because that is shorter. Its length may be freed later.
bool limits_the_size(const NodeProto& node, Scope& scope) {
  constexpr int64_t kFarBound = int64_t{1} << 24;  // A bound from here up stands for an end of the axis.
  return std::ranges::any_of(read_slice(node, scope), [&](const AxisSlice& slice) {
    const Size size = is_known(slice.axis) ? scope.fact(node.input(0)).dim(slice.axis.number()) : kUnknown;
    if (!all_known({size, slice.start, slice.end}) || !slice.takes_all(size)) return false;
    const auto is_a_limit = [&](int64_t bound) { return size.number() < bound && bound < kFarBound; };
    return is_a_limit(slice.end.number()) || is_a_limit(-std::max(slice.start.number(), -kFarBound));
  });
}

}  // namespace

Expressions::Expressions(Graph& graph, const Nodes& nodes) : graph_(graph), ids_(nodes.size()) {
  for (const NodeProto& node : nodes) number_outputs(node);
  graph_size_ = static_cast<ExpressionId>(all_.size());
}

ExpressionId Expressions::id_of(const std::string& name) {
  if (name.empty()) return kNoExpression;
  if (const ExpressionId* id = ids_.find(name)) return *id;
  const std::optional<Tensor> stored = graph_.stored(name);
  const ExpressionId id = stored ? constant(*stored) : opaque(name);
  if (all_[id].name.empty()) all_[id].name = name;
  return ids_[name] = id;
}

void Expressions::number_outputs(const NodeProto& node) {
  for_each_read(node, [&](const std::string& name) { id_of(name); });
  const auto first_new = static_cast<ExpressionId>(all_.size());
  ExpressionIds results;
  try {
    results = results_of(node);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): an invalid node is opaque
  }
  results.resize(node.output_size(), kNoExpression);
  for (int at = 0; at < node.output_size(); ++at) {
    const std::string& name = node.output(at);
    if (name.empty()) continue;
    const ExpressionId id = ids_[name] = results[at] != kNoExpression ? results[at] : opaque(name);
    // A constant that was worked out from shapes gets no name, which would keep those values alive.
    const bool is_worked_out = all_[id].constant && !is_op(node, "Constant");
    if (id >= first_new && all_[id].name.empty() && !is_worked_out) all_[id].name = name;
  }
}

ExpressionIds Expressions::results_of(const NodeProto& node) {
  const std::string& output = output_of(node, 0);
  if (is_op(node, "Constant")) return {constant(required(graph_.constant(output)))};
  const Fact& fact = graph_.fact(output);
  if (!subgraphs(node).empty() || fact.runtimes_disagree) return {};
  const bool is_a_limit = limits_the_size(node, graph_);
  if (const std::string same = is_a_limit ? "" : unchanged_operand(node, graph_); !same.empty()) return {id_of(same)};
  if (!is_repeatable(node)) return {};
  if (const ExpressionId id = node.output_size() == 1 ? by_content(output) : kNoExpression; id != kNoExpression) {
    return {id};
  }
  if (ExpressionIds parts = is_a_limit ? ExpressionIds() : as_parts(node); !parts.empty()) return parts;

  ExpressionIds operands;
  for (const std::string& input : node.input()) operands.push_back(id_of(input));
  while (!operands.empty() && operands.back() == kNoExpression) operands.pop_back();
  if (const ExpressionId id = as_rearranged(node, operands); id != kNoExpression) return {id};

  const Computation computation = numbered({Computation::Kind::node, &node}, "node " + operation_of(node));
  if (node.output_size() == 1) return {find_or_add(computation, operands, fact)};
  const ExpressionId all_outputs = find_or_add(computation, operands, {});
  ExpressionIds outputs;
  for (int at = 0; at < node.output_size(); ++at) {
    const Computation pick = numbered({.kind = Computation::Kind::output, .start = at}, fmt::format("output {}", at));
    outputs.push_back(find_or_add(pick, {all_outputs}, graph_.fact(node.output(at))));
  }
  return outputs;
}

/// It is `kNoExpression` unless the node gives an earlier expression, but for axes of size 1.
ExpressionId Expressions::as_rearranged(const NodeProto& node, const ExpressionIds& operands) {
  if (input_of(node, 0).empty()) return kNoExpression;
  const std::optional<Sizes>& from = all_[operands[0]].fact.shape;
  const std::optional<Sizes>& to = graph_.fact(output_of(node, 0)).shape;
  // A Transpose stays one, since it tells which axis of size 1 is which.
  const bool keeps_order = (only_reshapes(node) && !hides_sizes(node, graph_)) || is_op(node, "Expand");
  if (keeps_order && from && to && differ_only_in_unit_axes(*from, *to)) return with_unit_axes(operands[0], *to);
  if (is_op(node, "Concat") && operands.size() == 1) return operands[0];
  return undone_transpose(node, operands[0]);
}

/// The arithmetic on shapes that an exporter repeats in each step gives the same few lists.
ExpressionId Expressions::by_content(const std::string& name) {
  const Fact& fact = graph_.fact(name);
  const std::optional<Shape> shape = fact.fixed_shape();
  if (!fact.content || !shape || !is_computable(fact.type) || std::ranges::count(*fact.content, kUnknown) > 0) {
    return kNoExpression;
  }
  if (const std::optional<Ints> numbers = fact.fixed_content()) {
    return constant(cast(int_tensor(*numbers, *shape), fact.type));
  }
  Sizes key{static_cast<int64_t>(fact.type), fact.rank()};
  key.insert(key.end(), shape->begin(), shape->end());
  key.insert(key.end(), fact.content->begin(), fact.content->end());
  const auto [entry, is_new] = symbolic_lists_.try_emplace(key);
  if (is_new) entry->second = opaque(name);
  return entry->second;
}

ExpressionIds Expressions::as_parts(const NodeProto& node) {
  const NodeView op{node, graph_};
  const std::optional<StepList> list =
      is_op(node, "SequenceAt") ? read_step_list(input_of(node, 0), graph_) : std::nullopt;
  if (!list && !is_any_op(node, {"Gather", "Slice", "Split"})) return {};
  const ExpressionId whole = id_of(list ? list->whole : input_of(node, 0));
  if (whole == kNoExpression || !all_[whole].fact.shape || !op.result().shape) return {};
  const Fact data = all_[whole].fact;

  if (is_op(node, "Slice")) return part_of_a_slice(node, whole);
  const int64_t axis = list ? checked_axis(list->axis, data.rank()) : op.axis(0);
  if (is_op(node, "Split")) return parts_of_a_split(node, whole, axis);

  const std::optional<int64_t> place = place_along(data, axis, op.input(1));
  if (!place) return {};
  const ExpressionId picked = part(whole, axis, *place, 1);
  const Sizes shape = required(op.result().shape);
  if (!differ_only_in_unit_axes(required(all_[picked].fact.shape), shape)) return {};
  return {with_unit_axes(picked, shape)};
}

ExpressionIds Expressions::part_of_a_slice(const NodeProto& node, ExpressionId whole) {
  const Fact data = all_[whole].fact;
  std::set<int64_t> axes;
  for (const AxisSlice& slice : read_slice(node, graph_)) {
    if (!is_known(slice.axis) || !axes.insert(checked_axis(slice.axis.number(), data.rank())).second) return {};
    const Size size = data.dim(slice.axis.number());
    if (slice.takes_all(size)) continue;
    const std::optional<AxisSlice::Range> range = slice.range(size);
    if (!range || range->count < 1 || (range->step != 1 && range->count > 1)) return {};
    whole = part(whole, checked_axis(slice.axis.number(), data.rank()), range->first, range->count);
  }
  return axes.empty() ? ExpressionIds() : ExpressionIds{whole};
}

ExpressionIds Expressions::parts_of_a_split(const NodeProto& node, ExpressionId whole, int64_t axis) {
  const Size size = all_[whole].fact.dim(axis);
  Ints counts;
  for (const std::string& name : node.output()) counts.push_back(graph_.fact(name).dim(axis).if_known().value_or(0));
  const auto fits = [&](int64_t count) { return 0 < count && count <= size.if_known(); };
  if (!std::ranges::all_of(counts, fits) || size != std::reduce(counts.begin(), counts.end())) return {};
  ExpressionIds parts;
  for (int64_t start = 0; const int64_t count : counts) {
    parts.push_back(part(whole, axis, std::exchange(start, start + count), count));
  }
  return parts;
}

/// PyTorch's default exporter transposes a tensor before and after each write to it.
ExpressionId Expressions::undone_transpose(const NodeProto& node, ExpressionId operand) const {
  const Expression& before = all_[operand];
  if (!is_op(node, "Transpose") || !before.is_op("Transpose") || !before.fact.shape) return kNoExpression;
  const Ints first = permutation_of(*before.computation.node, before.fact.rank());
  Ints order = permutation_of(node, before.fact.rank());
  for (int64_t& axis : order) axis = first[checked_axis(axis, std::ssize(first))];
  return order == first_numbers(before.fact.rank()) ? before.operands[0] : kNoExpression;
}

}  // namespace onnx_rewrite
