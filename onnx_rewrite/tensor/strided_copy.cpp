#include "onnx_rewrite/tensor/strided_copy.hpp"

#include <Eigen/Core>
#include <algorithm>

namespace onnx_rewrite {
namespace {

using Sink = std::function<void(std::string_view)>;

/// Works in tiles, so that a transpose uses every cache line that it loads.
template <class Element>
void copy_matrix(const Element* first, int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride,
                 const Sink& sink) {
  using Matrix = Eigen::Matrix<Element, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Stride = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  constexpr int64_t kTileRows = 64;
  constexpr int64_t kTileColumns = 8;
  const Eigen::Map<const Matrix, 0, Stride> source(first, rows, columns, Stride(row_stride, column_stride));
  Matrix band;
  for (int64_t row = 0; row < rows; row += kTileRows) {
    band.resize(std::min(kTileRows, rows - row), columns);
    int64_t column = 0;
    for (; column + kTileColumns <= columns; column += kTileColumns) {
      band.template middleCols<kTileColumns>(column) =
          source.middleRows(row, band.rows()).template middleCols<kTileColumns>(column);
    }
    band.rightCols(columns - column) = source.middleRows(row, band.rows()).rightCols(columns - column);
    sink({reinterpret_cast<const char*>(band.data()), band.size() * sizeof(Element)});
  }
}

template <class Element>
void copy_axes(const void* data, const Shape& shape, const Ints& strides, const Sink& sink, size_t axis = 0) {
  const auto* first = static_cast<const Element*>(data);
  if (axis + 2 == shape.size()) {
    copy_matrix(first, shape[axis], shape[axis + 1], strides[axis], strides[axis + 1], sink);
    return;
  }
  for (int64_t index = 0; index < shape[axis]; ++index) {
    copy_axes<Element>(first + (index * strides[axis]), shape, strides, sink, axis + 1);
  }
}

}  // namespace

void strided_copy(const void* first, int64_t element_bytes, Shape shape, Ints strides, const Sink& sink) {
  while (shape.size() < 2) {
    shape.insert(shape.begin(), 1);
    strides.insert(strides.begin(), 0);
  }
  switch (element_bytes) {
    case 1: copy_axes<uint8_t>(first, shape, strides, sink); break;
    case 2: copy_axes<uint16_t>(first, shape, strides, sink); break;
    case 4: copy_axes<uint32_t>(first, shape, strides, sink); break;
    default: copy_axes<uint64_t>(first, shape, strides, sink);
  }
}

}  // namespace onnx_rewrite
