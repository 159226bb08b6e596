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

/// Multiplies by matrices of either kind. For 8-bit ones, a left-hand side is quantized once however often it is used,
/// so all the products of one Multiplier must be in one graph.
class Multiplier {
 public:
  enum class Rows : uint8_t { step, sequence };  // [N, I] or [T, N, I]
  explicit Multiplier(Rows rows) : rows_(rows) {}

  /// `rows` times `matrix`, plus `addend` if there is one.
  Value operator()(const Value& rows, const Matrix& matrix, const Value& addend, NodeFactory& f);

 private:
  Rows rows_;
  std::map<std::string, std::vector<std::string>>
      quantized_;  // The values, scale and zero point of each left-hand side.
};

}  // namespace scanify
