#pragma once

#include <filesystem>
#include <memory>

namespace onnx_rewrite {

/// Maps the first `size` bytes of a file into memory, so that only the pages that are looked at are read.
std::shared_ptr<const char> map_file(const std::filesystem::path& path, size_t size);

}  // namespace onnx_rewrite
