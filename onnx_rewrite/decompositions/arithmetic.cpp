// Arithmetic and conversions, element by element.

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/decompositions/decomposition.hpp"
#include "onnx_rewrite/operators/quantized.hpp"

namespace onnx_rewrite {
namespace {

/// It gives nothing unless the operand is one constant number, which adds no axes to the result.
std::optional<double> single_number(const Operation& op, int index) {
  const std::optional<Tensor> constant = op.constant(index);
  if (!constant || constant->size() != 1) return std::nullopt;
  return constant->rank() <= std::max<int64_t>(op.input(1 - index).rank(), 0) ? std::optional(to_reals(*constant)[0])
                                                                              : std::nullopt;
}

Values operands_swapped(const Operation& op) {
  return op.node.input_size() == 2 ? Values{op.again({op[1], op[0]})} : Values();
}

Values as_pow(const Operation& op, double exponent) {
  return op.tolerates_rounding() ? Values{op.f.op("Pow", {op[0], op.number(exponent)})} : Values();
}

Values sub_as_add(const Operation& op) { return {op[0] + op.f.op("Neg", {op[1]})}; }
Values neg_as_mul(const Operation& op) { return {op[0] * op.number(-1)}; }
Values neg_as_sub(const Operation& op) { return {op.number(0) - op[0]}; }
Values reciprocal_as_div(const Operation& op) { return {op.number(1) / op[0]}; }
Values reciprocal_as_pow(const Operation& op) { return as_pow(op, -1); }
Values sqrt_as_pow(const Operation& op) { return as_pow(op, 0.5); }
Values abs_as_max(const Operation& op) { return {op.f.op("Max", {op[0], op.f.op("Neg", {op[0]})})}; }
Values abs_as_relu(const Operation& op) {
  return {op.f.op("Relu", {op[0]}) + op.f.op("Relu", {op.f.op("Neg", {op[0]})})};
}

Values div_as_mul(const Operation& op) {
  // In 16 bits the reciprocal of an ordinary divisor may overflow.
  if (!op.tolerates_rounding() || bits_of(op.input(0).type) <= 16) return {};
  const auto has_no_reciprocal = [is_double = op.input(0).type == Type::float64](double divisor) {
    const bool is_normal = is_double ? std::isnormal(1 / divisor) : std::isnormal(1 / static_cast<float>(divisor));
    return divisor != 0 && std::isfinite(divisor) && !is_normal;
  };
  const std::optional<Tensor> divisors = op.constant(1);
  if (divisors && std::ranges::any_of(to_reals(*divisors), has_no_reciprocal)) return {};
  return {op[0] * op.f.op("Reciprocal", {op[1]})};
}

/// This serves a runtime that fuses an Add into the product before it.
Values add_as_sub(const Operation& op) { return {op[0] - op.f.op("Neg", {op[1]})}; }

/// A Sum of one term is there to keep an optimizer from fusing its neighbours, so some node must take its place.
Values sum_of_one_term(const Operation& op) {
  return op.node.input_size() == 1 ? Values{op.f.op("Neg", {op.f.op("Neg", {op[0]})})} : Values();
}

Values pow_by_its_exponent(const Operation& op) {
  const std::optional<double> exponent = single_number(op, 1);
  if (exponent == 0.5 && op.is_floating()) return {op.f.op("Sqrt", {op[0]})};
  constexpr double kMostFactors = 8;
  const double factors = std::abs(exponent.value_or(0));
  if (factors < 1 || factors > kMostFactors || factors != std::floor(factors)) return {};
  if (exponent < 0 && !op.tolerates_rounding()) return {};
  const Value factor = exponent < 0 ? op.f.op("Reciprocal", {op[0]}) : op[0];
  Value power = factor;
  for (int count = 1; count < factors; ++count) power = power * factor;
  return {power};
}

Values pow_as_exp(const Operation& op) {
  const std::optional<double> base = single_number(op, 0);
  if (!(base > 1) || !op.tolerates_rounding() || op.input(0).type != Type::float32 ||
      op.input(1).type != Type::float32) {
    return {};
  }
  return {op.f.op("Exp", {op[1] * op.number(std::log(base.value_or(1)))})};
}

Values pow_in_one_type(const Operation& op) {
  const bool widens = op.is_floating() && bits_of(op.input(0).type) > 16 && op.input(1).type != op.input(0).type;
  return widens ? Values{op.again({op[0], op.f.cast(op[1], op.input(0).type)})} : Values();
}

Values two_at_a_time(const Operation& op) {
  const bool adds = is_any_op(op.node, {"Mean", "Sum"});
  if ((!adds && op.node.input_size() == 2) || (is_op(op.node, "Sum") && op.node.input_size() == 1)) return {};
  Value result = op[0];
  for (int at = 1; at < op.node.input_size(); ++at) result = adds ? result + op[at] : op.again({result, op[at]});
  return {is_op(op.node, "Mean") ? result / op.number(op.node.input_size()) : result};
}

/// Runtimes differ on what Max and Min make of NaN, so this is only for integers.
Values extreme_as_where(const Operation& op) {
  if (op.node.input_size() != 2 || op.is_floating()) return {};
  if (bits_of(op.input(0).type) < 32) {  // Runtimes have no Where for these.
    return {op.f.cast(op.again({op.f.cast(op[0], Type::float32), op.f.cast(op[1], Type::float32)}), op.input(0).type)};
  }
  const int larger = is_op(op.node, "Max") ? 1 : 0;
  return {op.f.op("Where", {op.f.op("Less", {op[0], op[1]}), op[larger], op[1 - larger]})};
}

Values extreme_as_clip(const Operation& op) {
  const std::optional<double> bound = op.node.input_size() == 2 ? single_number(op, 1) : std::nullopt;
  if (!bound || op.input(0).type != Type::float32) return {};
  const auto limit = static_cast<float>(*bound);
  const auto clipped_in = [&](NodeFactory& f) {
    return is_op(op.node, "Max") ? f.clip(op[0], Type::float32, limit, INFINITY)
                                 : f.clip(op[0], Type::float32, -INFINITY, limit);
  };
  return op.accepts(clipped_in) ? Values{clipped_in(op.f)} : Values();
}

Values extreme_as_reduction(const Operation& op) {
  const std::optional<Shape> shape = op.result().fixed_shape();
  // A runtime that has the operator for other operands is served better by the decompositions that keep it.
  const auto of_two_variables = [&](NodeFactory& trial) {
    const Value negated = trial.op("Neg", {op[op.constant(0) ? 1 : 0]});
    op.again({negated, negated}, trial);
  };
  if (!shape || !op.is_floating() || op.accepts(of_two_variables)) return {};
  Values layers;
  for (int at = 0; at < op.node.input_size(); ++at) {
    const Value whole = op.input(at).fixed_shape() == shape ? op[at] : op.f.op("Expand", {op[at], op.f.ints(*shape)});
    layers.push_back(op.f.unsqueeze(whole, {0}));
  }
  return {op.f.reduce("Reduce" + op.node.op_type(), op.f.concat(layers, 0), {0}, false)};
}

Value clip_bound(const Operation& op, int index, std::string_view attribute, float fallback) {
  if (op[index]) return op[index];
  return find_attribute(op.node, attribute) != nullptr || !std::isnan(fallback) ? op.number(attribute, fallback)
                                                                                : Value();
}

/// A bound that is left out is the largest finite number.
Values clip_with_both_bounds(const Operation& op) {
  const Type type = op.input(0).type;
  if (op.f.opset() < 11 || (type != Type::float32 && type != Type::float16) || (op[1] && op[2])) return {};
  const float largest = type == Type::float16 ? 65504 : std::numeric_limits<float>::max();
  // ONNX Runtime lets the infinities of float16 through before opset 12.
  const float bound = type == Type::float16 && op.f.opset() < 12 ? INFINITY : largest;
  return {op.again({op[0], clip_bound(op, 1, "min", -bound), clip_bound(op, 2, "max", bound)})};
}

Values clip_as_extremes(const Operation& op) {
  Value result = op[0];
  if (const Value low = clip_bound(op, 1, "min", NAN)) result = op.f.op("Max", {result, low});
  if (const Value high = clip_bound(op, 2, "max", NAN)) result = op.f.op("Min", {result, high});
  return {result};
}

/// This serves a runtime whose Cast to an integer keeps the fraction.
Values cast_of_whole_numbers(const Operation& op) {
  const Type type = op.result().type;
  const auto floor_in = [](NodeFactory& f, const Value& value) { return f.op("Floor", {value}); };
  const bool helps = op.is_floating() && !is_floating(type) && type != Type::boolean && is_computable(type) &&
                     op.accepts([&](NodeFactory& trial) { trial.cast(floor_in(trial, op[0]), type); });
  if (!helps) return {};
  NodeFactory& f = op.f;
  const Value above = floor_in(f, f.op("Relu", {op[0]}));
  const Value below = floor_in(f, f.op("Relu", {f.op("Neg", {op[0]})}));
  return {f.cast(floor_in(f, above - below), type)};  // The last Floor only shows that the numbers are whole.
}

Values cast_like_as_cast(const Operation& op) {
  return is_computable(op.input(1).type) ? Values{op.f.cast(op[0], op.input(1).type)} : Values();
}

/// It gives nothing unless the DequantizeLinear gives float32, with one scale or with one for each place of an axis.
std::optional<Quantized> read_plain_dequantize(const Operation& op) {
  const bool is_plain = is_computable(op.input(0).type) && op.input(1).type == Type::float32 &&
                        int_attribute(op.node, "output_dtype", 0) <= static_cast<int>(Type::float32);
  return is_plain ? read_quantized(op) : std::nullopt;
}

/// The scale or the zero point, in a shape that broadcasts against the data.
Value along_its_axis(const Operation& op, int index, const Quantized& quantized) {
  const Value given = op.f.folded(input_of(op.node, index));
  return op.input(index).rank() == 0 ? given : op.f.op("Reshape", {given, op.f.ints(quantized.scale_shape)});
}

Values dequantize_with_one_scale(const Operation& op) {
  const std::optional<Tensor> zero_points = op.constant(2);
  const std::optional<Quantized> quantized = read_plain_dequantize(op);
  if (!quantized || op.input(1).rank() != 1 || (op[2] && !(zero_points && all_zero(*zero_points)))) {
    return {};
  }
  const Value whole = op.f.op("DequantizeLinear", {op[0], op.f.number(Type::float32, 1), op.number(0)});
  return {whole * along_its_axis(op, 1, *quantized)};
}

Values dequantize_unsigned(const Operation& op) {
  const auto shifted = [&](const std::optional<Tensor>& values) {
    if (!values || !op.f.editor().reserve_folding_bytes(values->byte_size())) return Value();
    const Tensor sum = add(cast(*values, Type::float32), scalar(Type::float32, 128));
    return op.f.constant(cast(sum, Type::uint8), "unsigned");
  };
  if (op.input(0).type != Type::int8 || !op[2]) return {};
  const Values operands{shifted(op.constant(0)), op[1], shifted(op.constant(2))};
  return operands[0] && operands[2] ? Values{op.again(operands)} : Values();
}

}  // namespace

Values dequantize_as_arithmetic(const Operation& op) {
  const std::optional<Quantized> quantized = read_plain_dequantize(op);
  if (!quantized) return {};
  Value values = op.f.cast(op[0], Type::float32);
  if (op[2]) values = values - op.f.cast(along_its_axis(op, 2, *quantized), Type::float32);
  return {values * along_its_axis(op, 1, *quantized)};
}

Decompositions arithmetic_decompositions() {
  return {{{"Add", "Max", "Min", "Mul"}, operands_swapped},
          {{"Add"}, add_as_sub},
          {{"Sub"}, sub_as_add},
          {{"Neg"}, neg_as_mul},
          {{"Neg"}, neg_as_sub},
          {{"Div"}, div_as_mul},
          {{"Reciprocal"}, reciprocal_as_div},
          {{"Reciprocal"}, reciprocal_as_pow},
          {{"Sqrt"}, sqrt_as_pow},
          {{"Pow"}, pow_by_its_exponent},
          {{"Pow"}, pow_in_one_type},
          {{"Pow"}, pow_as_exp},
          {{"Abs"}, abs_as_max},
          {{"Abs"}, abs_as_relu},
          {{"Max", "Mean", "Min", "Sum"}, two_at_a_time},
          {{"Sum"}, sum_of_one_term},
          {{"Max", "Min"}, extreme_as_where},
          {{"Max", "Min"}, extreme_as_clip},
          {{"Max", "Min"}, extreme_as_reduction},
          {{"Clip"}, clip_with_both_bounds},
          {{"Clip"}, clip_as_extremes},
          {{"Cast"}, cast_of_whole_numbers},
          {{"CastLike"}, cast_like_as_cast},
          {{"DequantizeLinear"}, dequantize_with_one_scale},
          {{"DequantizeLinear"}, dequantize_unsigned},
          {{"DequantizeLinear"}, dequantize_as_arithmetic}};
}

}  // namespace onnx_rewrite
