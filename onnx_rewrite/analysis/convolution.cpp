#include "onnx_rewrite/analysis/convolution.hpp"

#include <algorithm>
#include <functional>
#include <span>

#include "onnx_rewrite/analysis/size.hpp"
#include "onnx_rewrite/operators/window.hpp"

namespace onnx_rewrite {
namespace {

constexpr int64_t kMaxConvolutionProducts = int64_t{1} << 28;

/// Along one axis, a tap of the kernel links each window to a place of the data. A ConvTranspose has the same links,
/// from its data, which are the windows, to its result.
struct KernelAxis {
  Window window;
  int64_t windows = 0;
  int64_t places = 0;
};

KernelAxis kernel_axis(const ConstantNode& op, int64_t at) {
  const Window window = read_window(op.node, 2 + at, op[1].shape()[2 + at]);
  const int64_t size = op[0].shape()[2 + at];
  const Size overhang = window.extent() - window.pad_before - window.pad_after;
  KernelAxis axis{window, size, size};
  if (is_op(op.node, "ConvTranspose")) {
    axis.places = required(((Size(size - 1) * window.stride) + overhang + window.output_padding).if_known());
  } else {
    const int64_t room = required((size - overhang).if_known());
    axis.windows = room < 0 ? 0 : (room / window.stride) + 1;
  }
  if (axis.windows < 1 || axis.places < 1) fail("its kernel does not fit its data");
  return axis;
}

/// Each is an index into one channel, over all axes.
struct KernelLink {
  int64_t window = 0;
  int64_t tap = 0;
  int64_t place = 0;
};

void for_each_link(std::span<const KernelAxis> axes, const KernelLink& outer,
                   const std::function<void(const KernelLink&)>& visit) {
  if (axes.empty()) {
    visit(outer);
    return;
  }
  const KernelAxis& axis = axes[0];
  const int64_t taps = axis.window.taps.number();
  for (int64_t window = 0; window < axis.windows; ++window) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t place = (window * axis.window.stride) + (tap * axis.window.dilation) - axis.window.pad_before;
      if (place < 0 || place >= axis.places) continue;
      for_each_link(
          axes.subspan(1),
          {(outer.window * axis.windows) + window, (outer.tap * taps) + tap, (outer.place * axis.places) + place},
          visit);
    }
  }
}

int64_t elements_in_a_channel(const Shape& shape) { return required(element_count({shape.begin() + 2, shape.end()})); }

/// Adds the products to `sums`, which has the result's `shape`.
void add_products(const ConstantNode& op, const std::vector<KernelAxis>& axes, const Shape& shape,
                  std::vector<double>& sums) {
  const bool is_transposed = is_op(op.node, "ConvTranspose");
  const std::vector<double> data = to_reals(op[0]);
  const std::vector<double> weights = to_reals(op[1]);
  const int64_t inputs = op[0].shape()[1];
  const int64_t rows = op[1].shape()[0];
  const int64_t columns = op[1].shape()[1];
  const int64_t rows_in_a_group = rows / int_attribute(op.node, "group", 1);
  const int64_t data_size = elements_in_a_channel(op[0].shape());
  const int64_t taps = elements_in_a_channel(op[1].shape());
  const int64_t result_size = elements_in_a_channel(shape);
  for_each_link(axes, {}, [&](const KernelLink& link) {
    const auto [from, to] = is_transposed ? std::pair(link.window, link.place) : std::pair(link.place, link.window);
    for (int64_t pair = 0; pair < rows * columns; ++pair) {
      const int64_t row = pair / columns;
      const int64_t column = (row / rows_in_a_group * columns) + (pair % columns);
      const auto [input, output] = is_transposed ? std::pair(row, column) : std::pair(column, row);
      for (int64_t item = 0; item < shape[0]; ++item) {
        sums[(((item * shape[1]) + output) * result_size) + to] +=
            data[(((item * inputs) + input) * data_size) + from] * weights[(pair * taps) + link.tap];
      }
    }
  });
}

}  // namespace

Tensors convolution(const ConstantNode& op) {
  const Tensor data = op[0];
  const Tensor weights = op[1];
  const int64_t groups = int_attribute(op.node, "group", 1);
  const bool has_automatic_pads = pads_to_same(op.node) || find_attribute(op.node, "output_shape") != nullptr;
  if (has_automatic_pads || bits_of(data.type()) < 32 || data.size() == 0 || weights.size() == 0) return {};
  if (data.rank() < 3 || weights.rank() != data.rank() || groups < 1 || weights.shape()[0] % groups != 0) {
    fail("its weights do not fit");
  }
  const bool is_transposed = is_op(op.node, "ConvTranspose");
  const int64_t rows = weights.shape()[0];
  const int64_t columns = weights.shape()[1] * groups;
  if (data.shape()[1] != (is_transposed ? rows : columns)) fail("its channels do not fit");

  Shape shape{data.shape()[0], is_transposed ? columns : rows};
  Shape products{shape[0], weights.size()};
  std::vector<KernelAxis> axes;
  for (int64_t at = 0; at < data.rank() - 2; ++at) {
    const KernelAxis& axis = axes.emplace_back(kernel_axis(op, at));
    shape.push_back(is_transposed ? axis.places : axis.windows);
    products.push_back(axis.windows);
  }
  if (required(element_count(products)) > kMaxConvolutionProducts || !op.may_allocate(shape, Type::float64)) {
    return {};
  }

  Shape channels(data.rank() - 1, 1);
  channels[0] = shape[1];
  const std::optional<Tensor> bias = op.optional(2);
  std::vector<double> sums = to_reals((bias ? bias->reshaped(channels) : scalar(data.type(), 0)).broadcast(shape));
  add_products(op, axes, shape, sums);
  return {real_tensor(data.type(), sums, shape)};
}

}  // namespace onnx_rewrite
