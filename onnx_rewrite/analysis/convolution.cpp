#include "onnx_rewrite/analysis/convolution.hpp"

#include <algorithm>
#include <functional>
#include <span>

#include "onnx_rewrite/analysis/size.hpp"

namespace onnx_rewrite {
namespace {

constexpr int64_t kMaxConvolutionProducts = int64_t{1} << 28;

/// Along one axis, a tap of the kernel links each window to a place of the data. A ConvTranspose has the same links,
/// from its data, which are the windows, to its result.
struct KernelAxis {
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t windows = 0;
  int64_t places = 0;
};

KernelAxis kernel_axis(const Call& call, int64_t at) {
  const auto listed = [&](std::string_view name, int64_t index) { return listed_int(call.node, name, index); };
  KernelAxis axis{call[1].shape()[2 + at], std::max<int64_t>(listed("strides", at), 1),
                  std::max<int64_t>(listed("dilations", at), 1), listed("pads", at)};
  const int64_t size = call[0].shape()[2 + at];
  const Size extent = (Size(axis.taps - 1) * axis.dilation) + 1;
  const Size pads = Size(axis.pad_before) + listed("pads", at + call[0].rank() - 2);
  if (is_op(call.node, "ConvTranspose")) {
    axis.windows = size;
    axis.places = required(((Size(size - 1) * axis.stride) + extent + listed("output_padding", at) - pads).if_known());
  } else {
    const int64_t room = required((pads + size - extent).if_known());
    axis.windows = room < 0 ? 0 : (room / axis.stride) + 1;
    axis.places = size;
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
  for (int64_t window = 0; window < axis.windows; ++window) {
    for (int64_t tap = 0; tap < axis.taps; ++tap) {
      const int64_t place = (window * axis.stride) + (tap * axis.dilation) - axis.pad_before;
      if (place < 0 || place >= axis.places) continue;
      for_each_link(
          axes.subspan(1),
          {(outer.window * axis.windows) + window, (outer.tap * axis.taps) + tap, (outer.place * axis.places) + place},
          visit);
    }
  }
}

int64_t elements_in_a_channel(const Shape& shape) { return required(element_count({shape.begin() + 2, shape.end()})); }

/// Adds the products to `sums`, which has the result's `shape`.
void add_products(const Call& call, const std::vector<KernelAxis>& axes, const Shape& shape,
                  std::vector<double>& sums) {
  const bool is_transposed = is_op(call.node, "ConvTranspose");
  const std::vector<double> data = to_reals(call[0]);
  const std::vector<double> weights = to_reals(call[1]);
  const int64_t inputs = call[0].shape()[1];
  const int64_t rows = call[1].shape()[0];
  const int64_t columns = call[1].shape()[1];
  const int64_t rows_in_a_group = rows / int_attribute(call.node, "group", 1);
  const int64_t data_size = elements_in_a_channel(call[0].shape());
  const int64_t taps = elements_in_a_channel(call[1].shape());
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

Tensors convolution(const Call& call) {
  const Tensor data = call[0];
  const Tensor weights = call[1];
  const int64_t groups = int_attribute(call.node, "group", 1);
  const bool has_automatic_pads = string_attribute(call.node, "auto_pad", "").starts_with("SAME") ||
                                  find_attribute(call.node, "output_shape") != nullptr;
  if (has_automatic_pads || bits_of(data.type()) < 32 || data.size() == 0 || weights.size() == 0) return {};
  if (data.rank() < 3 || weights.rank() != data.rank() || groups < 1 || weights.shape()[0] % groups != 0) {
    fail("its weights do not fit");
  }
  const bool is_transposed = is_op(call.node, "ConvTranspose");
  const int64_t rows = weights.shape()[0];
  const int64_t columns = weights.shape()[1] * groups;
  if (data.shape()[1] != (is_transposed ? rows : columns)) fail("its channels do not fit");

  Shape shape{data.shape()[0], is_transposed ? columns : rows};
  Shape products{shape[0], weights.size()};
  std::vector<KernelAxis> axes;
  for (int64_t at = 0; at < data.rank() - 2; ++at) {
    const KernelAxis& axis = axes.emplace_back(kernel_axis(call, at));
    shape.push_back(is_transposed ? axis.places : axis.windows);
    products.push_back(axis.windows);
  }
  if (required(element_count(products)) > kMaxConvolutionProducts || !call.may_allocate(shape, Type::float64)) {
    return {};
  }

  Shape channels(data.rank() - 1, 1);
  channels[0] = shape[1];
  const std::optional<Tensor> bias = call.optional(2);
  std::vector<double> sums = to_reals((bias ? bias->reshaped(channels) : scalar(data.type(), 0)).broadcast(shape));
  add_products(call, axes, shape, sums);
  return {real_tensor(data.type(), sums, shape)};
}

}  // namespace onnx_rewrite
