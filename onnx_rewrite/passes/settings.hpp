// Giving an input a value for good.
#pragma once

#include <map>

#include "onnx_rewrite/analysis/fact.hpp"
#include "onnx_rewrite/model.hpp"

namespace onnx_rewrite {

/// The value that a text such as "16000", "true" or "0.5,2" stands for, in the input's type and shape. One number fills
/// a fixed shape, and a list settles one dynamic dimension. Fails on a text that does not fit.
Tensor read_setting(const ValueInfoProto& input, const std::string& text);

/// Makes the value the input's default, in the place of any that it had.
void set_default(Model& model, const std::string& input, const Tensor& value);

}  // namespace onnx_rewrite
