#pragma once

// Operations that read a tensor's elements. Each fails with InputError on operands that do not fit.

#include <span>
#include <vector>

#include "onnx_rewrite/tensor/tensor.hpp"

namespace onnx_rewrite {

Tensor int_tensor(const Ints& values, const Shape& shape);
inline Tensor int_list(const Ints& values) { return int_tensor(values, {std::ssize(values)}); }
Tensor real_tensor(Type type, const std::vector<double>& values, const Shape& shape);
Tensor float_tensor(std::span<const float> values, const Shape& shape);
inline Tensor scalar(Type type, double value) { return real_tensor(type, {value}, {}); }

Ints to_ints(const Tensor& tensor);
std::vector<double> to_reals(const Tensor& tensor);
std::vector<float> to_floats(const Tensor& tensor);

Tensor cast(const Tensor& tensor, Type type);
Tensor concat(const std::vector<Tensor>& parts, int64_t axis);
Tensor gather(const Tensor& data, const Tensor& indices, int64_t axis);
Shape broadcast_shape(const Shape& a, const Shape& b);
/// The tensors must be of a floating type.
Tensor add(const Tensor& a, const Tensor& b);

bool all_zero(const Tensor& tensor);
bool all_finite(const Tensor& tensor);

struct QuantizedColumns {
  Tensor values;  // int8
  Tensor scales;  // float32, one for each column
};

/// Symmetric: each column's largest magnitude becomes `limit`, or less if `least_scales` has a wider scale for it.
QuantizedColumns quantize_columns(const Tensor& matrix, int limit, std::span<const float> least_scales = {});

}  // namespace onnx_rewrite
