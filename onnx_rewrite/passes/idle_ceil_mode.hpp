#pragma once

#include "onnx_rewrite/editor.hpp"

namespace onnx_rewrite {

/// Takes `ceil_mode` off each pool that gains no window by it. ONNX counts a window there that runtimes do not compute,
/// so the sizes behind such a pool are known only without it.
void remove_idle_ceil_mode(Editor& editor);

}  // namespace onnx_rewrite
