#pragma once

#include "onnx_rewrite/editor.hpp"
#include "src/common.hpp"

namespace scanify::for_onnxruntime {

/// Version 1.26 takes a K that it works out from a fixed Shape for a scalar, and refuses the TopK. So a K that is
/// computed, and known, becomes a constant.
void fold_top_k_counts(Editor& editor);

}  // namespace scanify::for_onnxruntime
