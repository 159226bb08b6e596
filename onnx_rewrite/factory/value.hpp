#pragma once

#include <optional>
#include <string>

#include "onnx_rewrite/tensor/tensor.hpp"

namespace onnx_rewrite {

class NodeFactory;

/// A value of the graph, or a constant that is in no graph yet. A default Value is an absent operand, and counts as
/// zero in a sum or a product.
struct Value {
  NodeFactory* factory = nullptr;  // It must outlive any arithmetic on the value.
  std::string name;                // A constant may be shared, and then keeps its first name.
  std::optional<Tensor> constant;

  explicit operator bool() const { return factory != nullptr; }
};

using Values = std::vector<Value>;

/// The node goes to the inner one of the operands' factories.
Value operator+(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);

}  // namespace onnx_rewrite
