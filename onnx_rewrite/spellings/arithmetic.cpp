// Arithmetic, comparisons and conversions, element by element.

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/spellings/spelling.hpp"

namespace onnx_rewrite {
namespace {

/// Nothing unless the operand is one constant number, which adds no axes to the result.
std::optional<double> single_number(const Operation& it, int index) {
  const std::optional<Tensor> constant = it.constant(index);
  if (!constant || constant->size() != 1) return std::nullopt;
  return constant->rank() <= std::max<int64_t>(it.input(1 - index).rank(), 0) ? std::optional(to_reals(*constant)[0])
                                                                              : std::nullopt;
}

Values operands_swapped(const Operation& it) {
  return it.node.input_size() == 2 ? Values{it.again({it[1], it[0]})} : Values();
}

Values as_pow(const Operation& it, double exponent) {
  return it.tolerates_rounding() ? Values{it.f.op("Pow", {it[0], it.number(exponent)})} : Values();
}

Values sub_as_add(const Operation& it) { return {it[0] + it.f.op("Neg", {it[1]})}; }
Values neg_as_mul(const Operation& it) { return {it[0] * it.number(-1)}; }
Values neg_as_sub(const Operation& it) { return {it.number(0) - it[0]}; }
Values reciprocal_as_div(const Operation& it) { return {it.number(1) / it[0]}; }
Values reciprocal_as_pow(const Operation& it) { return as_pow(it, -1); }
Values sqrt_as_pow(const Operation& it) { return as_pow(it, 0.5); }
Values abs_as_max(const Operation& it) { return {it.f.op("Max", {it[0], it.f.op("Neg", {it[0]})})}; }
Values abs_as_relu(const Operation& it) {
  return {it.f.op("Relu", {it[0]}) + it.f.op("Relu", {it.f.op("Neg", {it[0]})})};
}

Values div_as_mul(const Operation& it) {
  // In 16 bits the reciprocal of an ordinary divisor may overflow.
  if (!it.tolerates_rounding() || bits_of(it.input(0).type) <= 16) return {};
  const auto has_no_reciprocal = [is_double = it.input(0).type == Type::float64](double divisor) {
    const bool is_normal = is_double ? std::isnormal(1 / divisor) : std::isnormal(1 / static_cast<float>(divisor));
    return divisor != 0 && std::isfinite(divisor) && !is_normal;
  };
  const std::optional<Tensor> divisors = it.constant(1);
  if (divisors && std::ranges::any_of(to_reals(*divisors), has_no_reciprocal)) return {};
  return {it[0] * it.f.op("Reciprocal", {it[1]})};
}

/// For a runtime that fuses an Add into the product before it.
Values add_as_sub(const Operation& it) { return {it[0] - it.f.op("Neg", {it[1]})}; }

/// A Sum of one term is there to keep an optimizer from fusing its neighbours, so some node must take its place.
Values sum_of_one_term(const Operation& it) {
  return it.node.input_size() == 1 ? Values{it.f.op("Neg", {it.f.op("Neg", {it[0]})})} : Values();
}

Values pow_by_its_exponent(const Operation& it) {
  const std::optional<double> exponent = single_number(it, 1);
  if (exponent == 2) return {it[0] * it[0]};
  if (exponent == 3) return {it[0] * it[0] * it[0]};
  return exponent == 0.5 && it.is_floating() ? Values{it.f.op("Sqrt", {it[0]})} : Values();
}

Values pow_as_exp(const Operation& it) {
  const std::optional<double> base = single_number(it, 0);
  if (!(base > 1) || !it.tolerates_rounding() || it.input(0).type != Type::float32 ||
      it.input(1).type != Type::float32) {
    return {};
  }
  return {it.f.op("Exp", {it[1] * it.number(std::log(base.value_or(1)))})};
}

Values pow_in_one_type(const Operation& it) {
  const bool widens = it.is_floating() && bits_of(it.input(0).type) > 16 && it.input(1).type != it.input(0).type;
  return widens ? Values{it.again({it[0], it.f.cast(it[1], it.input(0).type)})} : Values();
}

Values two_at_a_time(const Operation& it) {
  const bool adds = is_any_op(it.node, {"Mean", "Sum"});
  if ((!adds && it.node.input_size() == 2) || (is_op(it.node, "Sum") && it.node.input_size() == 1)) return {};
  Value result = it[0];
  for (int at = 1; at < it.node.input_size(); ++at) result = adds ? result + it[at] : it.again({result, it[at]});
  return {is_op(it.node, "Mean") ? result / it.number(it.node.input_size()) : result};
}

/// Runtimes differ on what Max and Min make of NaN, so this is only for integers.
Values extreme_as_where(const Operation& it) {
  if (it.node.input_size() != 2 || it.is_floating()) return {};
  if (bits_of(it.input(0).type) < 32) {  // Runtimes have no Where for these.
    return {it.f.cast(it.again({it.f.cast(it[0], Type::float32), it.f.cast(it[1], Type::float32)}), it.input(0).type)};
  }
  const int larger = is_op(it.node, "Max") ? 1 : 0;
  return {it.f.op("Where", {it.f.op("Less", {it[0], it[1]}), it[larger], it[1 - larger]})};
}

Values extreme_as_clip(const Operation& it) {
  const std::optional<double> bound = it.node.input_size() == 2 ? single_number(it, 1) : std::nullopt;
  if (!bound || it.input(0).type != Type::float32) return {};
  const auto limit = static_cast<float>(*bound);
  return {is_op(it.node, "Max") ? it.f.clip(it[0], Type::float32, limit, INFINITY)
                                : it.f.clip(it[0], Type::float32, -INFINITY, limit)};
}

Value clip_bound(const Operation& it, int index, std::string_view attribute, float fallback) {
  if (it[index]) return it[index];
  return find_attribute(it.node, attribute) != nullptr || !std::isnan(fallback) ? it.number(attribute, fallback)
                                                                                : Value();
}

/// A bound that is left out is the largest finite number.
Values clip_with_both_bounds(const Operation& it) {
  const Type type = it.input(0).type;
  if (it.f.opset() < 11 || (type != Type::float32 && type != Type::float16) || (it[1] && it[2])) return {};
  const float largest = type == Type::float16 ? 65504 : std::numeric_limits<float>::max();
  // ONNX Runtime lets the infinities of float16 through before opset 12.
  const float bound = type == Type::float16 && it.f.opset() < 12 ? INFINITY : largest;
  return {it.again({it[0], clip_bound(it, 1, "min", -bound), clip_bound(it, 2, "max", bound)})};
}

Values clip_as_extremes(const Operation& it) {
  Value result = it[0];
  if (const Value low = clip_bound(it, 1, "min", NAN)) result = it.f.op("Max", {result, low});
  if (const Value high = clip_bound(it, 2, "max", NAN)) result = it.f.op("Min", {result, high});
  return {result};
}

Values comparison_mirrored(const Operation& it) {
  return {it.f.op(is_op(it.node, "Less") ? "Greater" : "Less", {it[1], it[0]})};
}

Values comparison_or_equal(const Operation& it) {
  const Values larger_first = is_op(it.node, "GreaterOrEqual") ? Values{it[0], it[1]} : Values{it[1], it[0]};
  const bool may_be_nan = it.is_floating() || it.input(0).type == Type::unknown;
  if (!may_be_nan) return {it.f.op("Not", {it.f.op("Less", larger_first)})};
  return {it.f.op("Or", {it.f.op("Greater", larger_first), it.f.op("Equal", larger_first)})};
}

Values comparison_without_equal(const Operation& it) {
  NodeFactory& f = it.f;
  const Value has_nan = f.op("Or", {f.op("IsNaN", {it[0]}), f.op("IsNaN", {it[1]})});
  return {
      f.op("Not", {f.op("Or", {f.op(is_op(it.node, "GreaterOrEqual") ? "Less" : "Greater", it.operands()), has_nan})})};
}

Values cast_like_as_cast(const Operation& it) {
  return is_computable(it.input(1).type) ? Values{it.f.cast(it[0], it.input(1).type)} : Values();
}

/// The scale or the zero point of a DequantizeLinear, in a shape that broadcasts against its data.
Value along_its_axis(const Operation& it, int index) {
  if (it.input(1).rank() == 0) return it[index];
  Shape shape;
  if (it.input(1).dim(0) != 1) shape.assign(it.input(0).rank() - it.axis(1), 1);
  if (!shape.empty()) shape[0] = -1;
  return it.f.op("Reshape", {it[index], it.f.ints(shape)});
}

bool is_plain_dequantize(const Operation& it) {
  return is_computable(it.input(0).type) && it.input(1).type == Type::float32 && it.result().type == Type::float32 &&
         (it.input(1).rank() == 0 || it.input(1).rank() == 1) && int_attribute(it.node, "block_size", 0) == 0;
}

Values dequantize_with_one_scale(const Operation& it) {
  const std::optional<Tensor> zero_points = it.constant(2);
  if (!is_plain_dequantize(it) || it.input(1).rank() != 1 || (it[2] && !(zero_points && all_zero(*zero_points)))) {
    return {};
  }
  const Value whole = it.f.op("DequantizeLinear", {it[0], it.f.number(Type::float32, 1), it.number(0)});
  return {whole * along_its_axis(it, 1)};
}

Values dequantize_unsigned(const Operation& it) {
  const auto shifted = [&](const std::optional<Tensor>& values) {
    if (!values || !it.f.editor().reserve_folding_bytes(values->byte_size())) return Value();
    const Tensor sum = add(cast(*values, Type::float32), scalar(Type::float32, 128));
    return it.f.constant(cast(sum, Type::uint8), "unsigned");
  };
  if (it.input(0).type != Type::int8 || !it[2]) return {};
  const Values operands{shifted(it.constant(0)), it[1], shifted(it.constant(2))};
  return operands[0] && operands[2] ? Values{it.again(operands)} : Values();
}

Values dequantize_as_arithmetic(const Operation& it) {
  if (!is_plain_dequantize(it)) return {};
  Value values = it.f.cast(it[0], Type::float32);
  if (it[2]) values = values - it.f.cast(along_its_axis(it, 2), Type::float32);
  return {values * along_its_axis(it, 1)};
}

}  // namespace

Spellings arithmetic_spellings() {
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
          {{"Clip"}, clip_with_both_bounds},
          {{"Clip"}, clip_as_extremes},
          {{"Greater", "Less"}, comparison_mirrored},
          {{"GreaterOrEqual", "LessOrEqual"}, comparison_or_equal},
          {{"GreaterOrEqual", "LessOrEqual"}, comparison_without_equal},
          {{"CastLike"}, cast_like_as_cast},
          {{"DequantizeLinear"}, dequantize_with_one_scale},
          {{"DequantizeLinear"}, dequantize_unsigned},
          {{"DequantizeLinear"}, dequantize_as_arithmetic}};
}

}  // namespace onnx_rewrite
