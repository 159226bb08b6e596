#pragma once

#include <set>
#include <tuple>

#include "onnx_rewrite/editor.hpp"
#include "src/common.hpp"

namespace scanify::for_onnxruntime {

/// The optimizer changes what a DequantizeLinear gives, depending on the node that reads it. Past one that rearranges
/// it, it quantizes again, as uint8 if there is no zero point. Into a product it fuses it, and rounds the other operand
/// to 8 bits. So the readers that a rewrite adds, or moves into its graph, must not read it directly.
class DequantizeReaders {
 public:
  /// Notes those that the model has before the rewrite. The values in `exempt`, which may grow meanwhile, are meant to
  /// be read directly. `former_inputs` have become constants, so what dequantizes them is new to the optimizer.
  DequantizeReaders(Editor& editor, const NameSet& exempt, NameSet former_inputs = {});
  /// After it, gives the others a value that the optimizer leaves exact. The stored integers stay as they are.
  /// Returns whether there were any.
  bool keep_new_ones_exact();

 private:
  Editor& editor_;
  const NameSet& exempt_;
  /// Each reader's original label and operand, and whether it is in the graph of the DequantizeLinear.
  std::set<std::tuple<std::string, int, bool>> readings_;
};

}  // namespace scanify::for_onnxruntime
