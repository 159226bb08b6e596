#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace onnx_rewrite {

/// Says what the bytes are instead of an ONNX model, and what to do. The text completes a sentence about the file.
std::optional<std::string> other_format(std::string_view bytes);

}  // namespace onnx_rewrite
