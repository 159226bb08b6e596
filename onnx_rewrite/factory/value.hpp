#pragma once

#include <optional>
#include <string>

#include "onnx_rewrite/tensor/tensor.hpp"

namespace onnx_rewrite {

class NodeFactory;

/// A value of the graph, or a constant that is in no graph yet. A default Value is an absent operand: a + absent
/// is a, and a * absent is absent.
struct Value {
  NodeFactory* factory = nullptr;  // It must outlive any arithmetic on the value.
  std::string name;                // A constant may be shared, and then keeps its first name.
  std::optional<Tensor> constant;

  explicit operator bool() const { return factory != nullptr; }
};

using Values = std::vector<Value>;

/// The node is added to the more deeply nested of the operands' graphs.
Value operator+(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);

}  // namespace onnx_rewrite
