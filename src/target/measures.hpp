#pragma once

// The sizes of a node that a restriction can compare with a number. docs/targets.md lists them.

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/common.hpp"

namespace scanify {

/// A comparison holds if it does for one of the sizes. A dynamic size may be any number, so it passes each.
using Measure = std::function<Sizes(const NodeProto&, Graph&)>;

/// It is null unless the word names such a measure, as "operands" does.
Measure measure_named(const std::string& word);

}  // namespace scanify
