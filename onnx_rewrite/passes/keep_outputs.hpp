#pragma once

#include "onnx_rewrite/model.hpp"

namespace onnx_rewrite {

/// Makes these values of the main graph its only outputs, in this order. The nodes, weights and inputs that none of
/// them depends on go. Fails on a name that is no such value, or whose type or rank is unknown.
void keep_outputs(Model& model, const std::vector<std::string>& names);

}  // namespace onnx_rewrite
