#pragma once

#include "onnx_rewrite/editor.hpp"

namespace onnx_rewrite {

/// Says what is newer than the ONNX library, such as "opset 99"; nothing if the model can be checked.
std::optional<std::string> too_new(const ModelProto& model);

/// The first fault that ONNX's checker finds, or that shows once the types are inferred. The constants must be placed.
std::optional<std::string> checker_fault(Editor& editor);

}  // namespace onnx_rewrite
