#include "src/target/safe_operators.hpp"

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"

namespace scanify::for_onnxruntime {

Value clip(const Value& value, Type type, float low, float high, NodeFactory& f) {
  if (type != Type::float64 || f.opset() >= 12) return f.clip(value, type, low, high);
  return f.op("Min", {f.op("Max", {value, f.number(type, low)}), f.number(type, high)});
}

Value rows_for_matmul(const Value& rows, NodeFactory& f) {
  // The optimizer moves a Transpose past pointwise nodes. A Sum of one term stays between it and the MatMul.
  constexpr int kFurthest = 16;
  const NodeProto* node = rows.constant ? nullptr : f.scope().producer(rows.name);
  for (int steps = 0; steps < kFurthest && node != nullptr && !is_op(*node, "Sum"); ++steps) {
    if (is_op(*node, "Transpose")) {
      return f.scope().fact(output_of(*node, 0)).type == Type::float16 ? f.op("Sum", {rows}) : rows;
    }
    node = traits_of(*node).axes == Axes::aligned ? f.scope().producer(input_of(*node, 0)) : nullptr;
  }
  return rows;
}

Value matmul(const Value& rows, int64_t rank, const Value& matrix, NodeFactory& f) {
  if (f.fact(rows).type != Type::float64 && f.fact(matrix).type != Type::float64) {
    return f.op("MatMul", {rows_for_matmul(rows, f), matrix});
  }
  const Value flat = rank == 2 ? rows : f.op("Flatten", {rows}, {int_attr("axis", rank - 1)});
  Value product = f.op("Gemm", {flat, matrix, f.number(Type::float64, 0)});
  if (rank == 2) return product;
  Values sizes;
  for (int64_t axis = 0; axis < rank - 1; ++axis) sizes.push_back(f.size(rows, axis));
  sizes.push_back(f.size(matrix, 1));
  return f.op("Reshape", {product, f.concat(sizes, 0)});
}

Value input_with_default(const Value& input, Type type, NodeFactory& f) {
  return type == Type::float16 ? f.op("Reshape", {input, f.op("Shape", {input})}) : input;
}

Value hide_sizes(const Value& value, int64_t rank, NodeFactory& f) {
  // In a shape, 0 keeps the size. These zeros are made from the data, so that no optimizer folds them.
  const Value row = f.op("Flatten", {value}, {int_attr("axis", 0)});
  const Value first = f.op("Gather", {row, f.number(Type::int64, 0)}, {int_attr("axis", 1)});
  return f.op("Reshape", {value, f.cast(first, Type::int64) * f.ints(Ints(rank, 0))});
}

Value where(const Value& condition, const Value& then, const Value& otherwise, NodeFactory& f) {
  const Type type = f.fact(then).type;
  const bool has_kernel = type == Type::unknown || type == Type::float32 || type == Type::float64 ||
                          type == Type::int32 || type == Type::int64;
  if (has_kernel) return f.op("Where", {condition, then, otherwise});
  const Type wider = is_floating(type) ? Type::float32 : Type::int64;
  return f.cast(f.op("Where", {condition, f.cast(then, wider), f.cast(otherwise, wider)}), type);
}

Value broadcast_like(const Value& value, const Value& other, NodeFactory& f) {
  return where(f.number(Type::boolean, 1), value, other, f);
}

Value add_bias(const Value& product, const Value& bias, NodeFactory& f) {
  // With a bias of one axis, the sum would become a Gemm between Reshapes.
  if (!bias || f.fact(bias).rank() > 1 || f.fact(product).fixed_shape()) return product + bias;
  return product + f.unsqueeze(bias, {0});
}

}  // namespace scanify::for_onnxruntime
