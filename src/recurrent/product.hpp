#pragma once

#include <map>

#include "onnx_rewrite/factory/node_factory.hpp"
#include "src/common.hpp"

namespace scanify {

/// The right-hand side of a product: [inputs, outputs].
struct Matrix {
  Value values;
  Value scale;  // Only for 8-bit values.
  Value zero_point;
};

/// With a scale for each column.
Matrix quantized(const Tensor& matrix, const std::string& name, NodeFactory& factory);

/// Multiplies by matrices of either kind. For 8-bit ones, a left-hand side is quantized once however often it is used.
class Multiplier {
 public:
  explicit Multiplier(NodeFactory& factory) : factory_(factory) {}

  /// `rows` times `matrix`, plus `addend` if there is one.
  Value operator()(const Value& rows, const Matrix& matrix, const Value& addend);

 private:
  NodeFactory& factory_;
  std::map<std::string, Values> quantized_;
};

}  // namespace scanify
