#pragma once

#include "onnx_rewrite/editor.hpp"
#include "src/common.hpp"

namespace scanify {

/// A decoder keeps the result of each step in a list, or in a tensor that grows by a Concat. Few runtimes have either.
/// This makes each such state an output that the Loop stacks itself, in the Loops for which `is_wanted` holds. It needs
/// no proof of how many steps a Loop runs.
void stack_what_loops_collect(Editor& editor, const std::function<bool(const NodeProto&)>& is_wanted);

}  // namespace scanify
