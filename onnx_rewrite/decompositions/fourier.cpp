// Fourier transforms as products with their basis, and the windows that go with them.

#include <cmath>
#include <complex>
#include <numbers>

#include "onnx_rewrite/decompositions/decomposition.hpp"

namespace onnx_rewrite {
namespace {

/// This holds a real transform of 4,096 points, in 64 MiB of float32.
constexpr int64_t kMaxBasisElements = 17'000'000;

/// A transform of `period` points, from some of its input places to some of its output places. Each of those has one
/// part if it is real, and two if it is complex.
struct Transform {
  int64_t period = 0;
  int64_t inputs = 0;
  int64_t input_parts = 1;
  int64_t outputs = 0;
  int64_t output_parts = 2;
  bool is_inverse = false;
  /// One factor for each input place, such as a window.
  std::vector<double> weights;

  /// The tensor has the axes [inputs, input parts, outputs, output parts]. It gives nothing if it is too large.
  std::optional<Tensor> basis(Type type) const;
};

std::optional<Tensor> Transform::basis(Type type) const {
  const Shape shape{inputs, input_parts, outputs, output_parts};
  const int64_t count = element_count(shape).value_or(0);
  const bool has_valid_parts = input_parts == 1 || input_parts == 2;
  if (!has_valid_parts || period < 1 || count < 1 || count > kMaxBasisElements || period > kMaxBasisElements) {
    return std::nullopt;
  }
  std::vector<std::complex<double>> roots;
  for (int64_t at = 0; at < period; ++at) {
    const double turns = static_cast<double>(is_inverse ? at : -at) / static_cast<double>(period);
    const std::complex<double> root = std::polar(1.0, 2 * std::numbers::pi * turns);
    // At the quarters of the circle, a part is exactly 0. Its sign decides the phase of a real number.
    roots.push_back((4 * at) % period == 0 ? std::complex(std::round(root.real()), std::round(root.imag())) : root);
  }
  std::vector<double> elements;
  elements.reserve(count);
  for (int64_t row = 0; row < inputs * input_parts; ++row) {
    const int64_t place = row / input_parts;
    const double weight = place < std::ssize(weights) ? weights[place] : 0;
    const std::complex<double> unit = row % input_parts == 0 ? std::complex(weight, 0.0) : std::complex(0.0, weight);
    for (int64_t output = 0; output < outputs; ++output) {
      const std::complex<double> product = unit * roots[(place * output) % period];
      elements.push_back(product.real());
      if (output_parts == 2) elements.push_back(product.imag());
    }
  }
  return real_tensor(type, elements, shape);
}

int64_t fixed_or_zero(const Size& size) { return size.if_known().value_or(0); }

/// A shape that keeps the first `kept` sizes, whatever they are, and goes on with these.
Ints keeping(int64_t kept, Ints sizes) {
  sizes.insert(sizes.begin(), kept, 0);
  return sizes;
}

/// Each part of each frequency is one filter. The signal is [batch, time, parts], and PyTorch leaves out the last axis.
Values stft_as_conv(const Operation& op) {
  const int64_t rank = op.input(0).rank();
  const int64_t step = fixed_or_zero(op.input(1).only_element());
  const int64_t length = fixed_or_zero(op[3] ? op.input(3).only_element() : op.input(2).dim(0));
  const bool has_another_window = op[2] && op.input(2).dim(0) != length;
  if (rank < 2 || rank > 3 || step < 1 || length < 1 || length > kMaxBasisElements || has_another_window) return {};

  const std::optional<Tensor> window = op.constant(2);
  const Transform transform{.period = length,
                            .inputs = length,
                            .input_parts = rank == 2 ? 1 : fixed_or_zero(op.input(0).dim(2)),
                            .outputs = int_attribute(op.node, "onesided", 1) != 0 ? (length / 2) + 1 : length,
                            .weights = window ? to_reals(*window) : std::vector<double>(length, 1)};
  const std::optional<Tensor> basis = transform.basis(op.input(0).type);
  // ONNX Runtime reads the frames of a complex signal at other places than the specification.
  if (!basis || transform.input_parts != 1) return {};

  NodeFactory& f = op.f;
  Value filters = f.constant(basis->reshaped({length, 1, 2 * transform.outputs}).transposed({2, 1, 0}), "basis");
  if (op[2] && !window) filters = filters * op[2];
  const Value signal = rank == 2 ? f.unsqueeze(op[0], {1}) : f.transpose(op[0], {0, 2, 1});
  const Value parts =
      f.op("Conv", {signal, filters}, {ints_attr("kernel_shape", {length}), ints_attr("strides", {step})});
  return {f.op("Reshape", {f.transpose(parts, {0, 2, 1}), f.ints(keeping(2, {transform.outputs, 2}))})};
}

/// The inverse of a one-sided transform takes each frequency twice, but for those that are their own mirror image.
std::vector<double> weights_of_dft(const Transform& transform) {
  const bool is_mirrored = transform.output_parts == 1;
  const int64_t used = is_mirrored ? (transform.period / 2) + 1 : transform.period;
  std::vector<double> weights;
  for (int64_t place = 0; place < std::min(used, transform.inputs); ++place) {
    const double copies = is_mirrored && (2 * place) % transform.period != 0 ? 2 : 1;
    weights.push_back(transform.is_inverse ? copies / static_cast<double>(transform.period) : 1);
  }
  return weights;
}

Values dft_as_matmul(const Operation& op) {
  const int64_t rank = op.input(0).rank();
  const Size given_axis =
      op[2] ? op.input(2).only_element() : int_attribute(op.node, "axis", op.f.opset() < 20 ? 1 : -2);
  if (rank < 2 || !is_known(given_axis)) return {};
  const int64_t axis = checked_axis(given_axis.number(), rank);
  const bool is_one_sided = int_attribute(op.node, "onesided", 0) != 0;
  Transform transform{.inputs = fixed_or_zero(op.input(0).dim(axis)),
                      .input_parts = fixed_or_zero(op.input(0).dim(-1)),
                      .is_inverse = int_attribute(op.node, "inverse", 0) != 0};
  const bool is_real = is_one_sided && transform.is_inverse;
  transform.period = is_real ? 2 * (transform.inputs - 1) : transform.inputs;
  if (op[1]) transform.period = fixed_or_zero(op.input(1).only_element());
  if (axis == rank - 1 || transform.period < 1 || transform.inputs > kMaxBasisElements) return {};
  transform.outputs = is_one_sided && !is_real ? (transform.period / 2) + 1 : transform.period;
  transform.output_parts = is_real ? 1 : 2;
  transform.weights = weights_of_dft(transform);
  const std::optional<Tensor> basis = transform.basis(op.input(0).type);
  if (!basis) return {};

  NodeFactory& f = op.f;
  const int64_t width = transform.inputs * transform.input_parts;
  const Value rows = f.op("Reshape", {f.move_axis(op[0], rank, axis, -2), f.ints(keeping(rank - 2, {width}))});
  const Value sums = f.op("MatMul", {rows, f.constant(basis->reshaped({width, basis->size() / width}), "basis")});
  const Value result = f.op("Reshape", {sums, f.ints(keeping(rank - 2, {transform.outputs, transform.output_parts}))});
  return {f.move_axis(result, rank, -2, axis)};
}

/// Each of these windows is a sum of cosines.
Values window_as_constant(const Operation& op) {
  const int64_t size = fixed_or_zero(op.input(0).only_element());
  const auto type = static_cast<Type>(int_attribute(op.node, "output_datatype", 1));
  if (size < 2 || size > kMaxBasisElements || !is_floating(type)) return {};
  std::array factors{0.5, 0.5, 0.0};
  if (is_op(op.node, "HammingWindow")) factors = {25.0 / 46, 21.0 / 46, 0};
  if (is_op(op.node, "BlackmanWindow")) factors = {0.42, 0.5, 0.08};
  const int64_t period = int_attribute(op.node, "periodic", 1) != 0 ? size : size - 1;
  std::vector<double> window;
  for (int64_t at = 0; at < size; ++at) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(at) / static_cast<double>(period);
    window.push_back(factors[0] - (factors[1] * std::cos(angle)) + (factors[2] * std::cos(2 * angle)));
  }
  return {op.f.constant(real_tensor(type, window, {size}), "window")};
}

}  // namespace

Decompositions fourier_decompositions() {
  return {{{"STFT"}, stft_as_conv, "STFT is a Conv, which is right to about 1e-6 of the loudest frequency"},
          {{"DFT"}, dft_as_matmul, "DFT is a MatMul, which is right to about 1e-6 of its largest value"},
          {{"BlackmanWindow", "HammingWindow", "HannWindow"}, window_as_constant}};
}

}  // namespace onnx_rewrite
