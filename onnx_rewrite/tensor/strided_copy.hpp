#pragma once

#include "onnx_rewrite/tensor/tensor.hpp"

namespace onnx_rewrite {

/// Hands the elements of a strided view to `sink` in row-major order, a band of rows at a time.
void strided_copy(const void* first, int64_t element_bytes, Shape shape, Ints strides,
                  const std::function<void(std::string_view)>& sink);

}  // namespace onnx_rewrite
