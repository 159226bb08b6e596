// Fourier transforms as products with their basis, and the windows that go with them.

#include <array>
#include <cmath>
#include <complex>
#include <numbers>

#include "onnx_rewrite/decompositions/decomposition.hpp"

namespace onnx_rewrite {
namespace {

/// This holds a real transform of 4,096 points, in 64 MiB of float32.
constexpr int64_t kMaxBasisElements = 17'000'000;

struct Transform {
  std::vector<double> weights;  // Each place of the signal has a factor, as of a window.
  int64_t parts = 1;            // A real signal has one, and a complex one has two.
  int64_t period = 0;
  bool is_one_sided = false;
  bool is_inverse = false;

  int64_t frequencies() const { return is_one_sided ? (period / 2) + 1 : period; }
  /// The matrix has a row for each part of each place, and a column for each part of each frequency. It gives nothing
  /// if it is too large.
  std::optional<Tensor> basis(Type type) const;
};

std::optional<Tensor> Transform::basis(Type type) const {
  if (parts < 1 || parts > 2 || period > kMaxBasisElements) return std::nullopt;
  const Shape shape{std::ssize(weights) * parts, 2 * frequencies()};
  const int64_t count = element_count(shape).value_or(0);
  if (count < 1 || count > kMaxBasisElements) return std::nullopt;

  std::vector<std::complex<double>> roots;
  for (int64_t at = 0; at < period; ++at) {
    const double turns = static_cast<double>(is_inverse ? at : -at) / static_cast<double>(period);
    const std::complex<double> root = std::polar(1.0, 2 * std::numbers::pi * turns);
    // At each quarter of the circle one part is exactly 0, so that a real frequency gets no imaginary noise.
    roots.push_back((4 * at) % period == 0 ? std::complex(std::round(root.real()), std::round(root.imag())) : root);
  }
  std::vector<double> elements;
  elements.reserve(count);
  for (int64_t row = 0; row < shape[0]; ++row) {
    const int64_t place = row / parts;
    const auto unit = row % parts == 0 ? std::complex(weights[place], 0.0) : std::complex(0.0, weights[place]);
    for (int64_t frequency = 0; frequency < frequencies(); ++frequency) {
      const std::complex<double> product = unit * roots[(place * frequency) % period];
      elements.insert(elements.end(), {product.real(), product.imag()});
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

/// Each part of each frequency is one filter. The signal is [batch, time, 1], and PyTorch leaves out the last axis.
Values stft_as_conv(const Operation& op) {
  const int64_t rank = op.input(0).rank();
  const int64_t step = fixed_or_zero(op.input(1).only_element());
  const int64_t length = fixed_or_zero(op[3] ? op.input(3).only_element() : op.input(2).dim(0));
  const bool has_another_window = op[2] && op.input(2).dim(0) != length;
  // ONNX Runtime reads the frames of a complex signal at other places than the specification.
  const bool is_real = rank == 2 || (rank == 3 && op.input(0).dim(2) == 1);
  if (!is_real || step < 1 || length < 1 || length > kMaxBasisElements || has_another_window) return {};

  const std::optional<Tensor> window = op.constant(2);
  const Transform transform{.weights = window ? to_reals(*window) : std::vector<double>(length, 1),
                            .period = length,
                            .is_one_sided = int_attribute(op.node, "onesided", 1) != 0};
  const std::optional<Tensor> basis = transform.basis(op.input(0).type);
  if (!basis) return {};

  NodeFactory& f = op.f;
  Value filters = f.constant(basis->reshaped({length, 1, basis->shape()[1]}).transposed({2, 1, 0}), "basis");
  if (op[2] && !window) filters = filters * op[2];
  const Value signal = rank == 2 ? f.unsqueeze(op[0], {1}) : f.transpose(op[0], {0, 2, 1});
  const Value parts =
      f.op("Conv", {signal, filters}, {ints_attr("kernel_shape", {length}), ints_attr("strides", {step})});
  return {f.op("Reshape", {f.transpose(parts, {0, 2, 1}), f.ints(keeping(2, {transform.frequencies(), 2}))})};
}

Values dft_as_matmul(const Operation& op) {
  const int64_t rank = op.input(0).rank();
  const Size given = op[2] ? op.input(2).only_element() : int_attribute(op.node, "axis", op.f.opset() < 20 ? 1 : -2);
  const bool is_inverse = int_attribute(op.node, "inverse", 0) != 0;
  const bool is_one_sided = int_attribute(op.node, "onesided", 0) != 0;
  // Runtimes differ on what a transform that is both gives.
  if (rank < 2 || !is_known(given) || (is_inverse && is_one_sided)) return {};
  const int64_t axis = checked_axis(given.number(), rank);
  const int64_t inputs = fixed_or_zero(op.input(0).dim(axis));
  const int64_t period = op[1] ? fixed_or_zero(op.input(1).only_element()) : inputs;
  if (axis == rank - 1 || period < 1 || inputs > kMaxBasisElements) return {};

  // A longer signal is cut to the period.
  const double weight = is_inverse ? 1 / static_cast<double>(period) : 1;
  std::vector<double> weights(std::min(inputs, period), weight);
  weights.resize(inputs);
  const Transform transform{weights, fixed_or_zero(op.input(0).dim(-1)), period, is_one_sided, is_inverse};
  const std::optional<Tensor> basis = transform.basis(op.input(0).type);
  if (!basis) return {};

  NodeFactory& f = op.f;
  const Value rows =
      f.op("Reshape", {f.move_axis(op[0], rank, axis, -2), f.ints(keeping(rank - 2, {basis->shape()[0]}))});
  const Value sums = f.op("MatMul", {rows, f.constant(*basis, "basis")});
  const Value result = f.op("Reshape", {sums, f.ints(keeping(rank - 2, {transform.frequencies(), 2}))});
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
