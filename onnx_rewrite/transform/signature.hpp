#pragma once

// Changes to what a model takes from its caller.

#include <map>

#include "onnx_rewrite/model.hpp"

namespace onnx_rewrite {

/// Takes the initializers off the list of inputs, which makes them constants.
void freeze_initializers(ModelProto& model);

/// Before IR version 4 every initializer is listed as an input and is a constant all the same.
void raise_to_ir_4(ModelProto& model);

/// Fixes the named dimensions, and the shapes of the named inputs. Fails on a name that the model lacks, and on a
/// size that contradicts it.
void fix_sizes(Model& model, std::map<std::string, int64_t> dims, const std::map<std::string, Shape>& shapes);

}  // namespace onnx_rewrite
