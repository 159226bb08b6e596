// Models compute their padding from the length in floating point, as in `ceil(T / stride) * stride - T`. That is
// followed here as far as the floats are exact.
#include <bit>
#include <cmath>

#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

using Number = std::optional<Fraction>;

/// A constant may have this many binary places. A rounded one, such as a third, has more.
constexpr int kMostBinaryPlaces = 12;

Number fraction_in(const std::string& name, Flow& flow) {
  if (const SoFar* so_far = flow.so_far(name); so_far != nullptr && so_far->fraction) return so_far->fraction;
  if (const Size size = flow.whole.fact(name).only_element(); size != kUnknown) return Fraction{size};
  const double number = flow.is_steady(name) ? number_in(name, flow.whole).value_or(NAN) : NAN;
  for (int places = 0; places <= kMostBinaryPlaces && std::abs(number) <= kMaxSteps; ++places) {
    const double scaled = std::ldexp(number, places);
    if (scaled == std::floor(scaled)) return Fraction{static_cast<int64_t>(scaled), int64_t{1} << places};
  }
  return std::nullopt;
}

/// A float holds it without rounding. Any other quotient is good only for adding whole numbers, and for rounding.
bool is_exact(const Fraction& number) { return std::has_single_bit(static_cast<uint64_t>(number.denominator)); }

Fraction negated(const Fraction& number) { return {number.numerator * -1, number.denominator}; }

Number sum_of(const Fraction& a, const Fraction& b) {
  if (!(is_exact(a) && is_exact(b)) && a.denominator != 1 && b.denominator != 1) return std::nullopt;
  return Fraction{(a.numerator * b.denominator) + (b.numerator * a.denominator), a.denominator * b.denominator};
}

Number quotient_of(const Fraction& a, const Fraction& b) {
  const int64_t divisor = b.numerator.if_known().value_or(0);
  if (!is_exact(a) || divisor < 1 || divisor > kMaxSteps) return std::nullopt;
  return Fraction{a.numerator * b.denominator, a.denominator * divisor};
}

/// It gives nothing unless the same one is the larger at every length.
Number larger_of(StreamedNode& op, const Fraction& a, const Fraction& b) {
  const Size difference = (a.numerator * b.denominator) - (b.numerator * a.denominator);
  if (!op.lengths.follows_the_length(difference) ||
      op.lengths.line_of(difference).value_or(Lengths::Line()).slope != 0) {
    return std::nullopt;
  }
  const auto [least, most] = op.lengths.range_of(difference);
  if (least < 0 && most > 0) return std::nullopt;
  return least >= 0 ? a : b;
}

Number of_one_operand(StreamedNode& op, const Fraction& x) {
  const auto rounded_down = [&](const Size& numerator) {
    return Fraction{op.lengths.divided(numerator, x.denominator)};
  };
  if (is_op(op.node, "Floor")) return rounded_down(x.numerator);
  if (is_op(op.node, "Ceil")) return rounded_down(x.numerator + (x.denominator - 1));
  if (is_op(op.node, "Neg")) return negated(x);
  if (is_op(op.node, "Relu")) return larger_of(op, x, {0});
  if (!is_op(op.node, "Cast")) return only_reshapes(op.node) ? Number(x) : std::nullopt;
  if (x.denominator == 1 || is_floating(op.flow.whole.fact(op.node.output(0)).type)) return x;
  // A Cast to integers rounds down only what is not negative.
  const Size slope = op.lengths.line_of(x.numerator).value_or(Lengths::Line()).slope;
  const bool is_positive = slope.is_positive() || (slope == 0 && op.lengths.range_of(x.numerator).first >= 0);
  return is_positive ? Number(x) : std::nullopt;
}

Number of_two_operands(StreamedNode& op, const Fraction& a, const Fraction& b) {
  if (is_op(op.node, "Add")) return sum_of(a, b);
  if (is_op(op.node, "Sub")) return sum_of(a, negated(b));
  if (is_op(op.node, "Mul") && is_exact(a) && is_exact(b)) {
    return Fraction{a.numerator * b.numerator, a.denominator * b.denominator};
  }
  if (is_op(op.node, "Div") && is_floating(op.fact(0).type)) return quotient_of(a, b);
  if (is_any_op(op.node, {"Clip", "Max"})) return larger_of(op, a, b);
  return std::nullopt;
}

}  // namespace

std::optional<Fraction> computed_fraction(StreamedNode& op) {
  const Fact result = op.flow.whole.fact(op.node.output(0));
  const bool is_wide = result.type == Type::float32 || result.type == Type::float64 || result.type == Type::int32 ||
                       result.type == Type::int64;
  const bool is_told = result.only_element() != kUnknown;
  if (!is_wide || !result.has_one_element() || is_told || !input_of(op.node, 2).empty()) return std::nullopt;
  const Number first = fraction_in(input_of(op.node, 0), op.flow);
  if (!first) return std::nullopt;
  Number number;
  if (op.node.input_size() == 1 || only_reshapes(op.node)) {
    number = of_one_operand(op, *first);
  } else if (const Number second = fraction_in(op.node.input(1), op.flow)) {
    number = of_two_operands(op, *first, *second);
  }
  const bool is_usable = number && op.lengths.follows_the_length(number->numerator) && number->denominator <= kMaxSteps;
  return is_usable ? number : std::nullopt;
}

}  // namespace scanify::stream
