#pragma once

#include <set>

#include "onnx_rewrite/rewrite/graph.hpp"

namespace onnx_rewrite {

/// Whether a node may be in the result.
using Accepts = std::function<bool(const NodeProto&, Graph&)>;

/// A patch of accepted nodes that compute what this one does, if any decomposition that loses no digits leads to one.
std::optional<Patch> decomposed(const Site& site, const Accepts& accepts);

/// Decomposes the nodes of a patch for the node at `site` in the same way. Returns whether all are accepted then.
bool decompose(Patch& patch, const Site& site, const Accepts& accepts);

/// Each text names an operator that was only approximated, and says how closely.
using Approximations = std::set<std::string>;

/// Replaces each node of the model that is not accepted, where that can be done. Returns whether it replaced any. It
/// approximates an operator only if it can report that in `approximations`.
bool decompose(Editor& editor, const Accepts& accepts, Approximations* approximations = nullptr);

}  // namespace onnx_rewrite
