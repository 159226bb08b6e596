#pragma once

#include "onnx_rewrite/editor.hpp"

namespace onnx_rewrite {

/// Where nodes only put elements back as they were, as two reversals do, or a Concat of a Split's parts, the readers
/// take the earlier value.
void skip_undone_moves(Editor& editor);

}  // namespace onnx_rewrite
