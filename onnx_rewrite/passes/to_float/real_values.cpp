#include "onnx_rewrite/passes/to_float/real_values.hpp"

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {
namespace {

/// The rounding is looked for behind this many nodes that only move the integers.
constexpr int kMostMoves = 16;

bool is_one_number(const std::string& name, Scope& scope) {
  return name.empty() || product_of(scope.fact(name).shape.value_or(Sizes(1))) == 1;
}

/// A scale or a zero point, in a shape that broadcasts against data of this rank.
Value broadcastable(const std::string& name, const IntegerEncoding& encoding, int64_t rank, NodeFactory& f) {
  if (name.empty()) return {};
  const Fact fact = f.scope().fact(name);
  if (!is_computable(fact.type)) fail("its type cannot be read");
  if (is_one_number(name, f.scope())) return fact.rank() == 0 ? f.folded(name) : f.reshape(f.folded(name), {});
  if (fact.rank() != 1 || !encoding.axis) fail("it is no list along one axis");
  Shape shape(rank - checked_axis(*encoding.axis, rank), 1);
  shape[0] = -1;
  return f.reshape(f.folded(name), shape);
}

/// An encoding whose operands broadcast against the data.
struct Scaling {
  Value scale;
  Value zero_point;

  Scaling(const IntegerEncoding& encoding, int64_t rank, NodeFactory& f)
      : scale(broadcastable(encoding.scale, encoding, rank, f)),
        zero_point(broadcastable(encoding.zero_point, encoding, rank, f)) {
    if (scale && f.fact(scale).type != Type::float32) fail("its scale is not float32");
    if (scale.constant && !all_finite(*scale.constant)) fail("its scale is not finite");
  }

  bool is_constant() const { return (!scale || scale.constant) && (!zero_point || zero_point.constant); }

  /// Applies `convert(element, scale, zero point)` to each element of a constant.
  template <class Convert>
  Tensor applied_to(const Tensor& data, Convert convert) const {
    const auto everywhere = [&](const Value& value, double otherwise) {
      const Tensor given = value.constant.value_or(scalar(Type::float32, otherwise));
      return to_floats(cast(given, Type::float32).broadcast(data.shape()));
    };
    std::vector<float> elements = to_floats(cast(data, Type::float32));
    const std::vector<float> scales = everywhere(scale, 1);
    const std::vector<float> zero_points = everywhere(zero_point, 0);
    for (size_t at = 0; at < elements.size(); ++at) elements[at] = convert(elements[at], scales[at], zero_points[at]);
    return float_tensor(elements, data.shape());
  }

  Value decoded(const Value& integers, NodeFactory& f) const {
    if (!is_computable(f.fact(integers).type)) fail("its type cannot be read");
    if (integers.constant && is_constant()) {
      const auto decode = [](float integer, float step, float zero) { return (integer - zero) * step; };
      return f.constant(applied_to(*integers.constant, decode), "float32");
    }
    Value result = f.cast(integers, Type::float32);
    if (zero_point) result = result - f.cast(zero_point, Type::float32);
    return scale ? result * scale : result;
  }
};

/// The least and the largest integer that a QuantizeLinear gives.
std::pair<double, double> range_of(const NodeProto& quantize, Scope& scope) {
  const std::string& zero_point = input_of(quantize, 2);
  const auto given = static_cast<Type>(int_attribute(quantize, "output_dtype", 0));
  const Type type = zero_point.empty() ? given : scope.fact(zero_point).type;
  if (type == Type::uint8 || (zero_point.empty() && given == Type::unknown)) return {0, UINT8_MAX};
  if (type == Type::int8) return {INT8_MIN, INT8_MAX};
  if (type == Type::uint16) return {0, UINT16_MAX};
  if (type != Type::int16) fail("it gives no integers of 8 or 16 bits");
  return {INT16_MIN, INT16_MAX};
}

/// An absent operand equals zeros.
bool are_equal(const std::string& a, const std::string& b, Scope& scope) {
  const std::optional<Tensor> first = scope.constant(a);
  const std::optional<Tensor> second = scope.constant(b);
  if (first && second) return to_reals(*first) == to_reals(*second);
  return a == b || (a.empty() && second && all_zero(*second)) || (b.empty() && first && all_zero(*first));
}

bool rounds_into(const NodeProto& node, const IntegerEncoding& encoding, Scope& scope) {
  if (node.op_type() != "QuantizeLinear" || int_attribute(node, "block_size", 0) != 0) return false;
  const bool has_same_axis = is_one_number(encoding.scale, scope) || int_attribute(node, "axis", 1) == encoding.axis;
  return has_same_axis && scope.fact(input_of(node, 0)).type != Type::int32 && !encoding.scale.empty() &&
         are_equal(input_of(node, 1), encoding.scale, scope) &&
         are_equal(input_of(node, 2), encoding.zero_point, scope);
}

/// What a QuantizeLinear and a DequantizeLinear give together, with the rounding left out unless it is of weights.
Value saturated(const NodeProto& quantize, const IntegerEncoding& encoding, NodeFactory& f) {
  const Value data = f.folded(input_of(quantize, 0));
  const Scaling scaling(encoding, f.fact(data).rank(), f);
  const auto [least, most] = range_of(quantize, f.scope());
  if (data.constant && scaling.is_constant()) {
    const auto encode = [low = static_cast<float>(least), high = static_cast<float>(most)](float x, float step,
                                                                                           float zero) {
      return std::clamp(std::nearbyint(x / step) + zero, low, high);
    };
    return scaling.decoded(f.constant(scaling.applied_to(*data.constant, encode), "rounded"), f);
  }
  const Shape shape = required(f.fact(scaling.scale).fixed_shape());
  const auto bound = [&](double integer) {
    return scaling.decoded(f.constant(scalar(Type::float32, integer).broadcast(shape), "bound"), f);
  };
  const Value low = bound(least);
  const Value high = bound(most);
  if (!shape.empty() || !low.constant || !high.constant) return f.op("Min", {f.op("Max", {data, low}), high});
  return f.clip(data, Type::float32, to_floats(*low.constant)[0], to_floats(*high.constant)[0]);
}

/// Whether the node gives the same real numbers if it reads them in the place of their integers.
bool takes_real_values_too(const NodeProto& node, Scope& scope) {
  // PyTorch casts the integers to the type that they have.
  if (is_op(node, "Cast")) return scope.fact(input_of(node, 0)).type == scope.fact(output_of(node, 0)).type;
  if (is_op(node, "MaxPool")) return node.output_size() == 1;
  // One that crops fills in a number of its own.
  if (is_op(node, "Resize")) {
    return string_attribute(node, "coordinate_transformation_mode", "") != "tf_crop_and_resize";
  }
  return is_op(node, "Pad") || (only_moves_elements(node) && traits_of(node).elements != Elements::converted);
}

/// It is absent unless the integers are a constant, or were rounded in this encoding.
Value before_rounding(const std::string& integers, const IntegerEncoding& encoding, int moves_left, NodeFactory& f) {
  Scope& scope = f.scope();
  if (const Value stored = f.folded(integers); stored.constant) {
    return Scaling(encoding, stored.constant->rank(), f).decoded(stored, f);
  }
  const NodeProto* node = scope.producer(integers);
  if (node == nullptr) return {};
  if (is_op(*node, "DynamicQuantizeLinear")) {
    const bool has_its_encoding = encoding.scale == output_of(*node, 1) && encoding.zero_point == output_of(*node, 2);
    return has_its_encoding && integers == output_of(*node, 0) ? f.value(input_of(*node, 0)) : Value();
  }
  if (rounds_into(*node, encoding, scope)) return saturated(*node, encoding, f);
  const bool has_one_scale = is_one_number(encoding.scale, scope) && is_one_number(encoding.zero_point, scope);
  if (moves_left == 0 || !takes_real_values_too(*node, scope) || !(has_one_scale || is_op(*node, "Cast"))) return {};

  Values operands{before_rounding(input_of(*node, 0), encoding, moves_left - 1, f)};
  if (!operands[0] || is_op(*node, "Cast")) return operands[0];
  for (int at = 1; at < node->input_size(); ++at) operands.push_back(f.value(node->input(at)));
  if (is_op(*node, "Pad")) {
    operands.resize(std::max<size_t>(operands.size(), 3));
    operands[2] = real_values(f.name_of(operands[2] ? operands[2] : f.number(Type::int32, 0)), encoding, f);
  }
  const Values results =
      f.op(node->op_type(), operands, {node->attribute().begin(), node->attribute().end()}, node->output_size());
  return results[std::ranges::find(node->output(), integers) - node->output().begin()];
}

}  // namespace

Value real_values(const std::string& integers, const IntegerEncoding& encoding, NodeFactory& f) {
  if (const Value exact = before_rounding(integers, encoding, kMostMoves, f)) return exact;
  return Scaling(encoding, f.scope().fact(integers).rank(), f).decoded(f.value(integers), f);
}

}  // namespace onnx_rewrite
