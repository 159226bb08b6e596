// Sums, means and extremes over time. What the earlier pieces gave is a state.
#include <algorithm>

#include "onnx_rewrite/analysis/axes.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

struct Total {
  std::string of_a_piece;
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
      {"ReduceL2", {.of_a_piece = "ReduceSumSquare", .is_root = true}},
      {"ReduceMean", {.of_a_piece = "ReduceSum", .is_mean = true}},
      {"GlobalAveragePool", {.of_a_piece = "ReduceSum", .is_mean = true}},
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

Ints axes_of_total(Visit& it) {
  if (it.node.op_type().starts_with("Reduce")) return reduced_axes(it.node, it.flow.whole).value_or(Ints());
  Ints axes = first_numbers(it.fact(0).rank());
  std::erase_if(axes, [](int64_t axis) { return axis < 2; });
  return axes;
}

}  // namespace

bool running_sum(Visit& it) {
  const Size axis = it.fact(1).only_element();
  const Sequence* data = is_known(axis) ? it.sequence_along(0, axis.number()) : nullptr;
  if (data == nullptr) return false;
  if (int_attribute(it.node, "reverse", 0) != 0) fail("it sums backward, so it reads to the end of the sequence");
  require_plain_axis(*data);

  NodeFactory& f = it.f;
  const Type type = it.fact(0).type;
  const Type wide = type_of_total(type);
  const auto sum_of = [&](const Value& steps) { return f.reduce("ReduceSum", as_type(steps, wide, f), {data->axis}); };
  const Value start = data->lead > 0 ? sum_of(f.value(data->past)) : Value();
  const States::Carried sum =
      it.flow.states.carry(label_of(it.node), "sum", {wide, it.lengths.shape_with(*data, 1)}, start);
  const Value piece = as_type(real_steps_or(it, *data, f.number(type, 0)), wide, f);
  it.flow.states.keep(sum, sum.before + sum_of(piece));

  Sequence result = *data;
  result.repeats = false;
  result.piece = as_type(sum.before + it.run_on(piece), type, f).name;
  if (result.lead > 0) result.past = it.run_on(f.value(data->past)).name;
  it.give(0, result);
  return true;
}

bool total(Visit& it) {
  if (it.sequence(0) == nullptr) return false;
  const Ints axes = axes_of_total(it);
  if (std::ranges::count(axes, it.sequence(0)->axis) == 0) return false;
  const Total& kind = totals().at(it.node.op_type());
  const Type type = it.fact(0).type;
  if (!is_floating(type) && !is_op(it.node, "ReduceSum")) fail("it has a rule only for floating-point numbers");

  NodeFactory& f = it.f;
  const Sequence data = up_to_date(it, *it.sequence(0));
  const Type wide = type_of_total(type);
  const auto reduced = [&](const Value& steps) {
    return f.reduce(kind.of_a_piece, as_type(steps, wide, f), axes, int_attribute(it.node, "keepdims", 1) != 0);
  };
  const Value own = reduced(real_steps_or(it, data, f.number(type, kind.of_nothing)));
  const Value start = data.lead > 0 ? reduced(f.value(data.past)) : f.number(wide, kind.of_nothing);
  const States::Carried carried = it.flow.states.carry(label_of(it.node), "total", f.fact(own), start);
  Value result = f.op(kind.joined_by, {carried.before, own});
  it.flow.states.keep(carried, result);

  if (kind.is_mean) {
    Size count = 1;
    for (const int64_t axis : axes) count = count * it.fact(0).dim(axis);
    result = result / f.cast(f.squeeze(it.lengths.measured(count), 0), wide);
  }
  if (kind.is_root) result = f.op("Sqrt", {result});
  it.give_so_far(0, as_type(result, type, f));
  return true;
}

}  // namespace scanify::stream
