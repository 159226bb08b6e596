#pragma once

#include "onnx_rewrite/editor.hpp"
#include "src/common.hpp"

namespace scanify::for_onnxruntime {

/// The optimizer fails to fuse Reshapes whose shapes it has only partly folded. So each Reshape whose shape is
/// computed, and known, gets that shape as a constant. One whose sizes are all known also skips a Reshape before it
/// whose are not.
void fold_reshape_shapes(Editor& editor);

}  // namespace scanify::for_onnxruntime
