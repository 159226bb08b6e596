#pragma once

#include "onnx_rewrite/analysis/part.hpp"
#include "onnx_rewrite/factory/node_factory.hpp"

namespace onnx_rewrite {

/// The value as a constant, unless that would widen weights which are stored in fewer bits.
Value folded_as_stored(const std::string& name, NodeFactory& f);

/// The part as a value of its own, with one axis for each of the directions, which must include its own. The axis has
/// size 1 where the part does not run.
Value take(const Part& part, const std::vector<int>& directions, NodeFactory& f);

}  // namespace onnx_rewrite
