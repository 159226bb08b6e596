#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"

namespace onnx_rewrite {

/// Whether a node may be in the result.
using Accepts = std::function<bool(const NodeProto&, Graph&)>;

/// A patch of accepted nodes that compute what this one does, if any decomposition that loses no digits leads to one.
std::optional<Patch> decomposed(const Site& site, const Accepts& accepts);

/// Replaces each node of the model that is not accepted, where that can be done. Returns whether it replaced any.
bool decompose(Editor& editor, const Accepts& accepts);

}  // namespace onnx_rewrite
