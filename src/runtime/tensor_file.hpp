#pragma once

#include <filesystem>

#include "onnx_rewrite/tensor/tensor.hpp"
#include "src/common.hpp"

namespace scanify {

/// NumPy's .npy in any version, byte order or element order, or else a TensorProto.
Tensor parse_tensor(const std::string& bytes);

/// Fails, naming the file, if it holds neither.
Tensor read_tensor_file(const std::filesystem::path& path);

}  // namespace scanify
