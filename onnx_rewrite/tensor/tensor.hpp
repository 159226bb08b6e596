#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "onnx_rewrite/tensor/element_type.hpp"
#include "onnx_rewrite/tensor/storage.hpp"

namespace onnx_rewrite {

using Ints = std::vector<int64_t>;
using Shape = Ints;

/// It gives nothing if a dimension is negative, or the tensor too large to address.
std::optional<int64_t> element_count(const Shape& shape);

/// Resolves a negative axis. Fails if it is out of range.
int64_t checked_axis(int64_t axis, int64_t rank);

/// Resolves the negative ones. Fails if one is out of range, or repeated.
Ints sorted_axes(Ints axes, int64_t rank);
/// Lists the numbers from 0 to count - 1.
Ints first_numbers(int64_t count);

/// An immutable strided view of a Storage. Slicing and transposing move no data, so a weight can stay
/// in its file until the result is written.
class Tensor {
 public:
  Tensor(Type type, Shape shape, std::shared_ptr<const Storage> storage, int64_t byte_offset);
  Tensor(Type type, Shape shape, std::string bytes);

  Type type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int64_t rank() const { return std::ssize(shape_); }
  int64_t size() const { return size_; }
  int64_t byte_size() const { return size_ * bytes_of(type_); }
  bool shares_storage(const Tensor& other) const { return storage_ == other.storage_; }

  Tensor slice(int64_t axis, int64_t start, int64_t count, int64_t step = 1) const;
  Tensor transposed(const Ints& permutation) const;
  Tensor broadcast(const Shape& shape) const;
  /// Copies if the new shape cannot be a view.
  Tensor reshaped(const Shape& shape) const;
  /// Reads the same bytes as another type.
  Tensor reinterpreted(Type type, Shape shape) const;

  /// The elements in row-major order.
  std::string bytes() const;
  /// Hands those bytes to `sink` a few at a time.
  void stream(const std::function<void(std::string_view)>& sink) const;

  /// Computed tensors are equal by content. Stored ones are equal if they are the same view, so they are never read.
  bool operator==(const Tensor& other) const;
  size_t hash() const;

 private:
  Tensor view(Shape shape, Ints strides, int64_t element_offset = 0) const;
  bool is_contiguous() const;

  Type type_;
  Shape shape_;
  Ints strides_;  // They count elements.
  int64_t size_;
  std::shared_ptr<const Storage> storage_;
  int64_t byte_offset_;
};

struct TensorHash {
  size_t operator()(const Tensor& tensor) const { return tensor.hash(); }
};

}  // namespace onnx_rewrite
