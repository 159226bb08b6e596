#pragma once

#include <set>
#include <tuple>

#include "onnx_rewrite/editor.hpp"
#include "src/common.hpp"

namespace scanify {

/// ONNX Runtime changes what a DequantizeLinear gives, depending on the node that reads it. Past one that
/// lets_quantization_through it, it quantizes again, as uint8 if there is no zero point. Into a product it fuses it,
/// and rounds the other operand to 8 bits. So the readers that a rewrite adds, or moves into its graph, must not read
/// it directly.
class DequantizeGuard {
 public:
  /// Before the rewrite.
  explicit DequantizeGuard(Editor& editor);

  /// After it. The stored integers stay as they are.
  void shield_new_readers();

 private:
  Editor& editor_;
  NameSet dequantizers_;
  /// Each reader's label and operand, and whether it is in the dequantizer's graph.
  std::set<std::tuple<std::string, int, bool>> readings_;
  /// The operators that read a dequantizer of their own subgraph. A copy of such a pair stays as the model had it.
  NameSet inner_readers_;
};

}  // namespace scanify
