#pragma once

// Rewrites that settle now what the sizes of the inputs already decide. Neither takes two dimensions of one name to be
// equal, since runtimes do not hold a caller to that.

#include "onnx_rewrite/editor.hpp"

namespace onnx_rewrite {

/// Replaces each If whose condition is known by the branch that it takes.
void inline_known_branches(Editor& editor);

/// Gives each Reshape whose shape is computed, and known, that shape as a constant. One whose sizes are all known
/// also passes over a Reshape before it whose shape is not.
void fold_reshape_shapes(Editor& editor);

}  // namespace onnx_rewrite
