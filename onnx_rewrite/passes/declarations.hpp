#pragma once

// Keeping the declared shapes of values true. Runtimes optimize by them, and do not check them.

#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

/// After the inputs' sizes were fixed, fixes those that follow from them in the main graph's outputs and value_info.
/// Exporters reuse a name for sizes that differ, so a size that cannot be inferred keeps its name. No -1 remains.
void fix_declared_sizes(Scope& scope, const Dims& fixed);

/// Declares each size of the model's outputs that inference knows.
void declare_output_sizes(Scope& main);

/// The name that the inputs give each of their dynamic dimensions.
BySize<std::string> names_of_dynamic_dims(Scope& scope);

/// After sizes of the inputs were made dynamic, takes the old numbers out of all declarations. An output's size that
/// equals a dimension of the inputs gets that dimension's name.
void forget_stale_sizes(Editor& editor);

/// Removes every declared size that inference cannot confirm, but for those of the model's outputs. Returns whether one
/// of them is plainly stale, since an input leaves that size dynamic.
bool clear_unconfirmed_sizes(Editor& editor);

}  // namespace onnx_rewrite
