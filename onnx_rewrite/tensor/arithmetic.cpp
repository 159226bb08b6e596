#include "onnx_rewrite/tensor/arithmetic.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "onnx_rewrite/error.hpp"

namespace onnx_rewrite {
namespace {

/// Calls `action` with a zero of the C++ type that stores `type`.
template <class Action>
auto with_element_type(Type type, Action action) {
  switch (type) {
    case Type::float32: return action(float{});
    case Type::float64: return action(double{});
    case Type::float16: return action(Eigen::half{0.0F});
    case Type::bfloat16: return action(Eigen::bfloat16{0.0F});
    case Type::int8: return action(int8_t{});
    case Type::int16: return action(int16_t{});
    case Type::int32: return action(int32_t{});
    case Type::int64: return action(int64_t{});
    case Type::uint16: return action(uint16_t{});
    case Type::uint32: return action(uint32_t{});
    case Type::uint64: return action(uint64_t{});
    default: return action(uint8_t{});
  }
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_class_v<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<float>(value));
  } else {
    if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
      const double end = std::ldexp(1.0, std::numeric_limits<To>::digits);
      const bool fits = std::trunc(value) >= (std::is_signed_v<To> ? -end : 0) && value < end;
      if (!fits) fail("{} has no integer value", value);
    }
    return static_cast<To>(value);
  }
}

template <class Element>
std::vector<Element> elements(const Tensor& tensor) {
  std::vector<Element> values(tensor.size());
  auto* next = reinterpret_cast<char*>(values.data());
  tensor.stream([&](std::string_view chunk) { next = std::ranges::copy(chunk, next).out; });
  return values;
}

template <class Elements>
Tensor from_elements(Type type, const Elements& values, const Shape& shape) {
  return {type, shape,
          std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(*values.data()))};
}

template <class Element>
auto as_array(const std::vector<Element>& values) {
  return Eigen::Map<const Eigen::Array<Element, Eigen::Dynamic, 1>>(values.data(), std::ssize(values));
}

}  // namespace

Tensor int_tensor(const Ints& values, const Shape& shape) { return from_elements(Type::int64, values, shape); }

Tensor real_tensor(Type type, const std::vector<double>& values, const Shape& shape) {
  return cast(from_elements(Type::float64, values, shape), type);
}

Tensor float_tensor(std::span<const float> values, const Shape& shape) {
  return from_elements(Type::float32, values, shape);
}

Ints to_ints(const Tensor& tensor) { return elements<int64_t>(cast(tensor, Type::int64)); }

std::vector<double> to_reals(const Tensor& tensor) { return elements<double>(cast(tensor, Type::float64)); }

std::vector<float> to_floats(const Tensor& tensor) { return elements<float>(cast(tensor, Type::float32)); }

Tensor cast(const Tensor& tensor, Type type) {
  if (type == tensor.type()) return tensor;
  if (type == Type::boolean) {
    const Eigen::Array<uint8_t, Eigen::Dynamic, 1> truth = (as_array(to_reals(tensor)) != 0).cast<uint8_t>();
    return from_elements(type, truth, tensor.shape());
  }
  return with_element_type(tensor.type(), [&]<class From>(From) {
    return with_element_type(type, [&]<class To>(To) {
      std::vector<To> converted(tensor.size());
      std::ranges::transform(elements<From>(tensor), converted.begin(), convert<To, From>);
      return from_elements(type, converted, tensor.shape());
    });
  });
}

Tensor concat(const std::vector<Tensor>& parts, int64_t axis) {
  if (parts.empty()) fail("nothing to concatenate");
  axis = checked_axis(axis, parts[0].rank());
  Shape shape = parts[0].shape();
  shape[axis] = 0;
  const Shape others = shape;
  std::vector<std::string> contents;
  size_t total = 0;
  for (const Tensor& part : parts) {
    if (part.type() != parts[0].type() || part.slice(axis, 0, 0).shape() != others || !element_count(shape)) {
      fail("the parts do not fit together");
    }
    shape[axis] += part.shape()[axis];
    total += contents.emplace_back(part.bytes()).size();
  }
  const size_t rows = total == 0 ? 0 : element_count({shape.begin(), shape.begin() + axis}).value_or(0);
  std::string bytes;
  bytes.reserve(total);
  for (size_t row = 0; row < rows; ++row) {
    for (const std::string& part : contents) bytes.append(part, row * (part.size() / rows), part.size() / rows);
  }
  return {parts[0].type(), shape, std::move(bytes)};
}

Tensor gather(const Tensor& data, const Tensor& indices, int64_t axis) {
  axis = checked_axis(axis, data.rank());
  std::vector<Tensor> picked;
  for (const int64_t index : to_ints(indices)) {
    picked.push_back(data.slice(axis, checked_axis(index, data.shape()[axis]), 1));
  }
  Shape shape = data.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  return (picked.size() == 1 ? picked[0] : concat(picked, axis)).reshaped(shape);
}

Shape broadcast_shape(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shape(b, a);
  Shape shape = a;
  const auto shared = shape.end() - std::ssize(b);
  std::ranges::transform(b.begin(), b.end(), shared, shape.end(), shared,
                         [](int64_t x, int64_t y) { return x == 1 ? y : x; });
  return shape;
}

Tensor add(const Tensor& a, const Tensor& b) {
  const Shape shape = broadcast_shape(a.shape(), b.shape());
  const Eigen::ArrayXd sum = as_array(to_reals(a.broadcast(shape))) + as_array(to_reals(b.broadcast(shape)));
  return cast(from_elements(Type::float64, sum, shape), a.type());
}

bool all_zero(const Tensor& tensor) { return (as_array(to_reals(tensor)) == 0).all(); }

bool all_finite(const Tensor& tensor) { return as_array(to_floats(tensor)).allFinite(); }

QuantizedColumns quantize_columns(const Tensor& matrix, int limit, std::span<const float> least_scales) {
  using Row = Eigen::Array<float, 1, Eigen::Dynamic>;
  using Floats = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Bytes = Eigen::Array<int8_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const std::vector<float> values = to_floats(matrix);
  const Eigen::Map<const Floats> real(values.data(), matrix.shape().at(0), matrix.shape().at(1));
  Row largest = Row::Zero(real.cols());
  for (const auto& row : real.rowwise()) largest = largest.max(row.abs());
  // The floor keeps a column of zeros from dividing by zero, and its scale from being denormal.
  Row scales = (largest / static_cast<float>(limit)).max(1e-20F);
  if (!least_scales.empty()) scales = scales.max(Eigen::Map<const Row>(least_scales.data(), real.cols()));
  const Bytes rounded = (real.rowwise() / scales).round().cast<int8_t>();
  return {from_elements(Type::int8, rounded, matrix.shape()), from_elements(Type::float32, scales, {scales.size()})};
}

}  // namespace onnx_rewrite
