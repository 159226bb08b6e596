// Follows an axis of size 1 through a model. Shapes cannot tell it from other such axes, so this goes by what each
// node does with it, and must come before simplifying turns Transposes into Reshapes.

#pragma once

#include "onnx_rewrite/editor.hpp"
#include "src/common.hpp"

namespace scanify {

/// `axes` has that axis for some inputs. Returns it for each output that it can be followed to. Fails if a layer, a
/// Scan or a kernel runs along it, since it is then one step of time and no batch.
std::map<std::string, int64_t> follow_batch_axis(Editor& editor, const std::map<std::string, int64_t>& axes);

}  // namespace scanify
