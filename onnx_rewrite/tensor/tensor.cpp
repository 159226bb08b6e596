#include "onnx_rewrite/tensor/tensor.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/tensor/strided_copy.hpp"

namespace onnx_rewrite {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX stores tensors little-endian");

int64_t checked_count(const Shape& shape) {
  const std::optional<int64_t> count = element_count(shape);
  if (!count) fail("[{}] is not a possible shape", fmt::join(shape, ", "));
  return *count;
}

Ints row_major_strides(const Shape& shape) {
  Ints strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1}, std::multiplies());
  return strides;
}

/// The entries for the axes that are longer than 1: the others have no bearing on the layout.
Ints on_long_axes(const Ints& entries, const Shape& shape) {
  Ints kept;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) kept.push_back(entries[axis]);
  }
  return kept;
}

}  // namespace

std::optional<int64_t> element_count(const Shape& shape) {
  constexpr int64_t kMost = int64_t{1} << 56;  // Leaves room to count in bits.
  int64_t count = 1;
  for (const int64_t dim : shape) {
    if (dim < 0 || dim > kMost / count) return std::nullopt;
    count *= std::max<int64_t>(dim, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : count;
}

int64_t checked_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints sorted_axes(Ints axes, int64_t rank) {
  for (int64_t& axis : axes) axis = checked_axis(axis, rank);
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) fail("an axis is repeated");
  return axes;
}

Ints first_numbers(int64_t count) {
  Ints numbers(std::max<int64_t>(count, 0));
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Tensor::Tensor(Type type, Shape shape, std::shared_ptr<const Storage> storage, int64_t byte_offset)
    : type_(type),
      shape_(std::move(shape)),
      size_(checked_count(shape_)),
      storage_(std::move(storage)),
      byte_offset_(byte_offset) {
  if (!is_computable(type)) fail("cannot compute with {} tensors", name_of(type));
  if (byte_offset < 0 || byte_size() > storage_->size() - byte_offset) {
    fail("too few bytes for [{}]", fmt::join(shape_, ", "));
  }
  strides_ = row_major_strides(shape_);
}

Tensor::Tensor(Type type, Shape shape, std::string bytes)
    : Tensor(type, std::move(shape), computed_storage(std::move(bytes)), 0) {}

Tensor Tensor::view(Shape shape, Ints strides, int64_t element_offset) const {
  Tensor result = *this;
  result.size_ = checked_count(shape);
  result.shape_ = std::move(shape);
  result.strides_ = std::move(strides);
  if (result.size_ > 0) result.byte_offset_ += element_offset * bytes_of(type_);
  return result;
}

Tensor Tensor::slice(int64_t axis, int64_t start, int64_t count, int64_t step) const {
  axis = checked_axis(axis, rank());
  if (count <= 1) step = 1;
  if (count == 0) start = 0;
  const auto inside = [&](int64_t index) { return 0 <= index && index < shape_[axis]; };
  if (count != 0 && !(inside(start) && inside(count - 1) && inside(start + ((count - 1) * step)))) {
    fail("a slice lies outside [{}]", fmt::join(shape_, ", "));
  }
  Shape shape = shape_;
  Ints strides = strides_;
  shape[axis] = count;
  strides[axis] *= step;
  return view(std::move(shape), std::move(strides), start * strides_[axis]);
}

Tensor Tensor::transposed(const Ints& permutation) const {
  if (!std::ranges::is_permutation(permutation, first_numbers(rank()))) {
    fail("[{}] is no order of the axes", fmt::join(permutation, ", "));
  }
  Shape shape;
  Ints strides;
  for (const int64_t axis : permutation) {
    shape.push_back(shape_[axis]);
    strides.push_back(strides_[axis]);
  }
  return view(std::move(shape), std::move(strides));
}

Tensor Tensor::broadcast(const Shape& shape) const {
  const int64_t added = std::ssize(shape) - rank();
  Ints strides(shape.size());
  for (int64_t axis = 0; axis < rank(); ++axis) {
    if (added < 0 || (shape_[axis] != 1 && shape_[axis] != shape[added + axis])) {
      fail("[{}] does not broadcast to [{}]", fmt::join(shape_, ", "), fmt::join(shape, ", "));
    }
    if (shape_[axis] != 1) strides[added + axis] = strides_[axis];
  }
  return view(shape, std::move(strides));
}

Tensor Tensor::reshaped(const Shape& shape) const {
  if (checked_count(shape) != size_) fail("[{}] cannot become [{}]", fmt::join(shape_, ", "), fmt::join(shape, ", "));
  if (is_contiguous()) return view(shape, row_major_strides(shape));
  if (on_long_axes(shape, shape) != on_long_axes(shape_, shape_)) return {type_, shape, bytes()};
  const Ints kept = on_long_axes(strides_, shape_);
  Ints strides;
  auto next = kept.begin();
  for (const int64_t dim : shape) strides.push_back(dim == 1 ? 0 : *next++);
  return view(shape, std::move(strides));
}

Tensor Tensor::reinterpreted(Type type, Shape shape) const {
  if (!is_contiguous()) return {type, std::move(shape), bytes()};
  return {type, std::move(shape), storage_, byte_offset_};
}

bool Tensor::is_contiguous() const {
  return size_ == 0 || on_long_axes(strides_, shape_) == on_long_axes(row_major_strides(shape_), shape_);
}

std::string Tensor::bytes() const {
  std::string result;
  result.reserve(byte_size());
  stream([&](std::string_view chunk) { result += chunk; });
  return result;
}

void Tensor::stream(const std::function<void(std::string_view)>& sink) const {
  std::string buffer;
  if (is_contiguous()) {
    constexpr int64_t kChunk = 1 << 20;
    for (int64_t done = 0; done < byte_size(); done += kChunk) {
      sink(storage_->read(byte_offset_ + done, std::min(kChunk, byte_size() - done), buffer));
    }
    return;
  }
  int64_t before = 0;
  int64_t after = 0;
  for (int64_t axis = 0; axis < rank(); ++axis) {
    (strides_[axis] < 0 ? before : after) += (shape_[axis] - 1) * std::abs(strides_[axis]);
  }
  const int64_t width = bytes_of(type_);
  const std::string_view span = storage_->read(byte_offset_ - (before * width), (before + after + 1) * width, buffer);
  strided_copy(&span[before * width], width, on_long_axes(shape_, shape_), on_long_axes(strides_, shape_), sink);
}

bool Tensor::operator==(const Tensor& other) const {
  if (type_ != other.type_ || shape_ != other.shape_) return false;
  if (storage_->is_computed() && other.storage_->is_computed()) return bytes() == other.bytes();
  return storage_ == other.storage_ && byte_offset_ == other.byte_offset_ &&
         on_long_axes(strides_, shape_) == on_long_axes(other.strides_, shape_);
}

size_t Tensor::hash() const {
  if (storage_->is_computed()) return std::hash<std::string>()(bytes());
  return std::hash<const Storage*>()(storage_.get()) + static_cast<size_t>(byte_offset_);
}

}  // namespace onnx_rewrite
