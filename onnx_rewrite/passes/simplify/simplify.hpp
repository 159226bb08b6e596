#pragma once

#include "onnx_rewrite/decompositions/decompose.hpp"

namespace onnx_rewrite {

/// Replaces each node whose outputs need no input by constants. Nothing else changes.
void fold_constants(Editor& editor);
/// Folds only what is computed from constants alone, and leaves what is computed from sizes.
void fold_stored_values(Editor& editor);

/// Folds constants and known branches, drops the nodes that do nothing or that nobody reads, merges chains of Reshapes
/// and Transposes, and declares the outputs' sizes as far as they are known.
void simplify(Editor& editor);

/// Gives the patch that takes a node's place, or nothing if it does not apply.
using FusionRule = std::optional<Patch> (*)(const Site&);

/// Writes groups of nodes as fewer or cheaper ones, by rules that serve any runtime and by `more_rules`. The model must
/// be simplified, and stays so.
void fuse(Editor& editor, const std::vector<FusionRule>& more_rules = {});

/// Only merges chains of Reshapes and Transposes, which decomposing leaves behind, and only into nodes that are
/// accepted. Returns whether there was one.
bool merge_reshapes(Editor& editor, const Accepts& accepts);

}  // namespace onnx_rewrite
