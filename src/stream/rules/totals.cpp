// Sums, means and extremes over time. What the earlier chunks gave is a state.
#include <algorithm>

#include "onnx_rewrite/analysis/axes.hpp"
#include "onnx_rewrite/operators/reduce.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

struct Total {
  std::string of_a_chunk;
  std::string joined_by = "Add";
  double of_nothing = 0;
  bool is_mean = false;
  bool is_root = false;
};

const std::map<std::string, Total>& totals() {
  static const std::map<std::string, Total> table = {
      {"ReduceSum", {"ReduceSum"}},
      {"ReduceL1", {"ReduceL1"}},
      {"ReduceSumSquare", {"ReduceSumSquare"}},
      {"ReduceL2", {.of_a_chunk = "ReduceSumSquare", .is_root = true}},
      {"ReduceMean", {.of_a_chunk = "ReduceSum", .is_mean = true}},
      {"GlobalAveragePool", {.of_a_chunk = "ReduceSum", .is_mean = true}},
      {"ReduceProd", {"ReduceProd", "Mul", 1}},
      {"ReduceMax", {"ReduceMax", "Max", -kInfinity}},
      {"GlobalMaxPool", {"ReduceMax", "Max", -kInfinity}},
      {"ReduceMin", {"ReduceMin", "Min", kInfinity}}};
  return table;
}

/// A long sum outgrows 16 bits.
Type type_of_total(Type type) { return is_floating(type) && bits_of(type) < 32 ? Type::float32 : type; }

Value as_type(const Value& value, Type type, NodeFactory& f) {
  return f.fact(value).type == type ? value : f.cast(value, type);
}

/// How many steps of the sequence the chunks have given, as a list of one. It is never 0.
Value steps_summed(StreamedNode& op, const Sequence& sequence, Type type) {
  NodeFactory& f = op.f;
  if (op.lengths.ends_with_a_chunk()) return f.cast(op.lengths.measured(sequence.length), type);
  const States::Carried count = op.flow.states.carry(label_of(op.node), "count", {type, Sizes{1}});
  const Value inside = op.flow.masks.inside(sequence, {.start = true, .end = true});
  const Value in_chunks = count.before + f.reduce("ReduceSum", as_type(inside, type, f), {0});
  op.flow.states.keep(count, in_chunks);
  if (sequence.lead > 0) return in_chunks + f.number(type, static_cast<double>(sequence.lead));
  return f.op("Max", {in_chunks, f.number(type, 1)});
}

}  // namespace

bool running_sum(StreamedNode& op) {
  const Size axis = op.fact(1).only_element();
  const Sequence* data = is_known(axis) ? op.sequence_along(0, axis.number()) : nullptr;
  if (data == nullptr) return false;
  if (int_attribute(op.node, "reverse", 0) != 0) fail("it sums backward, so it reads to the end of the sequence");
  require_plain_axis(*data);
  Sequence result = *data;
  result.repeats = false;
  if (op.flow.own_states.takes_over_total(op)) {
    result.chunk = op.run_on(op.f.value(data->chunk)).name;
    op.give(0, result);
    return true;
  }

  NodeFactory& f = op.f;
  const Type type = op.fact(0).type;
  const Type wide = type_of_total(type);
  const auto sum_of = [&](const Value& steps) { return f.reduce("ReduceSum", as_type(steps, wide, f), {data->axis}); };
  const Value start = data->lead > 0 ? sum_of(f.value(data->prefix)) : Value();
  const States::Carried sum =
      op.flow.states.carry(label_of(op.node), "sum", {wide, op.lengths.shape_with(*data, 1)}, start);
  const Value chunk = as_type(f.value(filled(op, *data, {.start = true}, f.number(type, 0)).chunk), wide, f);
  op.flow.states.keep(sum, sum.before + sum_of(chunk));

  result.chunk = as_type(sum.before + op.run_on(chunk), type, f).name;
  if (result.lead > 0) result.prefix = op.run_on(f.value(data->prefix)).name;
  op.give(0, result);
  return true;
}

bool total(StreamedNode& op) {
  if (op.sequence(0) == nullptr) return false;
  const Ints axes = reduced_axes(op.node, op.flow.whole).value_or(Ints());
  if (std::ranges::count(axes, op.sequence(0)->axis) == 0) return false;
  const Total& kind = totals().at(op.node.op_type());
  const Type type = op.fact(0).type;
  if (!is_floating(type) && !is_op(op.node, "ReduceSum")) fail("it has a rule only for floating-point numbers");

  NodeFactory& f = op.f;
  const Sequence data = filled(op, *op.sequence(0), {.start = true, .end = true}, f.number(type, kind.of_nothing));
  const Type wide = type_of_total(type);
  const auto reduced = [&](const Value& steps) {
    return f.reduce(kind.of_a_chunk, as_type(steps, wide, f), axes, int_attribute(op.node, "keepdims", 1) != 0);
  };
  const Value own = reduced(f.value(data.chunk));
  const Value start = data.lead > 0 ? reduced(f.value(data.prefix)) : f.number(wide, kind.of_nothing);
  const States::Carried carried = op.flow.states.carry(label_of(op.node), "total", f.fact(own), start);
  Value result = f.op(kind.joined_by, {carried.before, own});
  op.flow.states.keep(carried, result);

  if (kind.is_mean) {
    Size others = data.size_for(1);
    for (const int64_t axis : axes) others = others * (axis != data.axis ? op.fact(0).dim(axis) : 1);
    const Value count = steps_summed(op, data, wide) * f.cast(op.lengths.measured(others), wide);
    result = result / f.squeeze(count, 0);
  }
  if (kind.is_root) result = f.op("Sqrt", {result});
  op.give_so_far(0, as_type(result, type, f), &data);
  return true;
}

}  // namespace scanify::stream
