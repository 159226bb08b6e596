#pragma once

#include "onnx_rewrite/graph/walk.hpp"
#include "src/runtime/runtime.hpp"

namespace scanify::fixed {

/// How the values of a graph without loops repeat in time.
struct Repetition {
  Carried states;
  /// The copies of one value in the steps of an unrolled recurrence all have the same key here.
  Renames keys_of_copies;

  const std::string& key_of(const std::string& name) const { return renamed(name, keys_of_copies); }
};

}  // namespace scanify::fixed
