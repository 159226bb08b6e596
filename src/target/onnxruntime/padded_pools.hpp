#pragma once

#include "onnx_rewrite/editor.hpp"
#include "src/common.hpp"

namespace scanify::for_onnxruntime {

/// The optimizer of version 1.26 fuses a Pad of zeros into the MaxPool that reads it, where the zeros then no longer
/// count. So a rewrite must not make neighbours of the two.
class PaddedPools {
 public:
  /// Notes those that are neighbours before the rewrite.
  explicit PaddedPools(Editor& editor);
  /// After it, puts a Sum of one term, or a Concat of one part, between any others. Returns whether there were any.
  bool keep_new_ones_apart();

 private:
  Editor& editor_;
  NameSet labels_;  // Of the MaxPools, before any copies were made.
};

}  // namespace scanify::for_onnxruntime
