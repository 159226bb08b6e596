// With strides, a traced model may hold only for the lengths that they divide as they divided the traced one.

#pragma once

#include "onnx_rewrite/editor.hpp"
#include "src/free/freed_sizes.hpp"

namespace scanify {

/// The lengths that leave the traced remainder when they are divided by the stride.
struct Remainder {
  FreedSize length;
  int64_t stride = 1;

  bool holds_for(int64_t steps) const { return steps % stride == length.traced % stride; }
  /// Such as "a multiple of 4" or "1 more than a multiple of 4".
  std::string text() const;
};

/// Makes the model fail as it runs on any other length, in a node whose name says so.
void check_at_run_time(Editor& editor, const Remainder& remainder);

}  // namespace scanify
