#pragma once

// The optimizer plans by the sizes that ONNX infers, and folds them into each Shape, also where they are wrong.

#include "onnx_rewrite/editor.hpp"
#include "src/common.hpp"

namespace scanify::for_onnxruntime {

/// For a model in which sizes have become known. A pool that is miscounted only for its `ceil_mode` loses that. With
/// `may_hide`, any other node whose sizes ONNX would infer wrongly gets operands whose sizes it cannot see.
/// Returns whether it hid any.
bool keep_wrong_sizes_from_inference(Editor& editor, bool may_hide);

/// At opset 10 ONNX infers that a Slice keeps a free size. So such a Slice gets its ends at run time, and nothing is
/// inferred. Returns whether there was one.
bool hide_the_ends_of_slices(Editor& editor);

}  // namespace scanify::for_onnxruntime
