#pragma once

// Finds the values in which a small error would grow into a large one, however many nodes later that happens.

#include "onnx_rewrite/editor.hpp"
#include "onnx_rewrite/graph/walk.hpp"

namespace onnx_rewrite {

struct SensitiveValues {
  /// Their last digit counts, because they reach a Floor, a comparison or the like.
  NameSet to_rounding;
  /// They must be accurate even when they are tiny, because they reach a Log, a root, a divisor or the like.
  NameSet to_absolute_error;
};

/// The names of the model's values must be unique.
SensitiveValues find_sensitive_values(Editor& editor);

}  // namespace onnx_rewrite
