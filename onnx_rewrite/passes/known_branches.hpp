#pragma once

#include "onnx_rewrite/editor.hpp"

namespace onnx_rewrite {

/// Replaces each If whose condition is known by the branch that it takes.
void inline_known_branches(Editor& editor);

}  // namespace onnx_rewrite
