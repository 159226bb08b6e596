#include "onnx_rewrite/factory/value.hpp"

#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/factory/node_factory.hpp"

namespace onnx_rewrite {
namespace {

Value binary(const std::string& op_type, const Value& a, const Value& b) {
  if (!a || !b) fail("a node lacks an operand that it needs; export the model again");
  return (a.factory->depth() >= b.factory->depth() ? a : b).factory->op(op_type, {a, b});
}

}  // namespace

Value operator+(const Value& a, const Value& b) {
  if (a && b) return binary("Add", a, b);
  return a ? a : b;
}

Value operator*(const Value& a, const Value& b) { return a && b ? binary("Mul", a, b) : Value(); }

Value operator-(const Value& a, const Value& b) { return binary("Sub", a, b); }

Value operator/(const Value& a, const Value& b) { return binary("Div", a, b); }

}  // namespace onnx_rewrite
