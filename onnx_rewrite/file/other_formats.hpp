#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace onnx_rewrite {

/// For bytes that are no ONNX model: what they are instead, and what to do, as the rest of a sentence about the file.
std::optional<std::string> other_format(std::string_view bytes);

}  // namespace onnx_rewrite
