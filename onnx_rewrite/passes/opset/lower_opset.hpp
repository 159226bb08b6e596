#pragma once

#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

/// Whether one node means the same at this opset, which may be the model's or an older one.
bool exists_at(int opset, const NodeProto& node, Scope& scope);

/// Gives each node its older form, or spells it with operators that have one. Fails, naming each node for which there
/// is neither. The model must have no functions.
void lower_opset(Editor& editor, int opset);

/// Lowers the IR version to the opset's, or as near to it as the model allows, and drops the imports that no node uses.
/// This comes last: before version 4, each initializer must be listed as an input.
void match_ir_version(ModelProto& model);

}  // namespace onnx_rewrite
