#pragma once

// Keeping the declared shapes of values true. Runtimes optimize by them, and do not check them.

#include "onnx_rewrite/editor.hpp"

namespace onnx_rewrite {

/// After the inputs' sizes were fixed, fixes those that follow from them in the main graph's outputs and value_info.
/// Exporters reuse a name for sizes that differ, so a size that cannot be inferred keeps its name.
void fix_declared_sizes(Editor& editor, const Dims& fixed);

/// A model that was made dynamic by editing its inputs still declares the old sizes inside. Opens those on the way to
/// `values`, and returns the names whose declarations changed. `inputs_were_free` tells of inputs that are fixed by
/// now.
std::vector<std::string> open_stale_sizes(Editor& editor, std::vector<std::string> values, bool inputs_were_free);

}  // namespace onnx_rewrite
