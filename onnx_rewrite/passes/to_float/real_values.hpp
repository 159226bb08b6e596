#pragma once

#include "onnx_rewrite/factory/node_factory.hpp"

namespace onnx_rewrite {

/// Integers stand for (integer - zero point) * scale. An empty name is a scale of 1, or a zero point of 0.
struct IntegerEncoding {
  std::string scale;
  std::string zero_point;
  /// If either is a list, it runs along this axis. It is unset if the operator takes no list that is understood here.
  std::optional<int64_t> axis;
};

/// The real numbers that these integers stand for. If they were rounded from real numbers in the same encoding, it
/// gives those, limited to the range of the integers. Fails if the encoding cannot be read.
Value real_values(const std::string& integers, const IntegerEncoding& encoding, NodeFactory& f);

}  // namespace onnx_rewrite
