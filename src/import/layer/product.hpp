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
  enum class Rows : uint8_t { step, sequence };  // [N, I] or [T, N, I]

  Multiplier(NodeFactory& factory, Rows rows) : factory_(factory), rows_(rows) {}

  /// `rows` times `matrix`, plus `addend` if there is one.
  Value operator()(const Value& rows, const Matrix& matrix, const Value& addend);

 private:
  NodeFactory& factory_;
  Rows rows_;
  std::map<std::string, Values> quantized_;
};

}  // namespace scanify
