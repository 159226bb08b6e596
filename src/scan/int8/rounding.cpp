#include "src/scan/int8/rounding.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>

namespace scanify {
namespace {

using Eigen::Index;
using Eigen::MatrixXf;
using Eigen::VectorXf;
using RowMajor = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Each input counts as having this much more power, as a share of the mean. Otherwise the error is pushed to inputs
/// that happen to be quiet in the samples, and other data suffers. GPTQ's usual hundredth is too little for that.
constexpr float kDamping = 0.1F;
/// An input's weights count as having at least this much power, since they may be zero.
constexpr float kLeastWeightPower = 1e-4F;
/// So many columns are rounded at once, which then stay in the cache.
constexpr Index kPanelWidth = 64;

RowMajor matrix_of(const Tensor& tensor) {
  return Eigen::Map<const RowMajor>(to_floats(tensor).data(), tensor.shape()[0], tensor.shape()[1]);
}

VectorXf vector_of(const Tensor& tensor) { return Eigen::Map<const VectorXf>(to_floats(tensor).data(), tensor.size()); }

Tensor tensor_of(const RowMajor& matrix) {
  return float_tensor({matrix.data(), static_cast<size_t>(matrix.size())}, {matrix.rows(), matrix.cols()});
}

VectorXf factors_or_ones(const std::optional<Tensor>& factors, Index inputs) {
  return factors ? vector_of(*factors) : VectorXf::Ones(inputs);
}

Eigen::Map<const MatrixXf> block_of(const SeenRows& seen, Index start, Index inputs) {
  const Index size = std::min(SeenRows::kBlockWidth, inputs - start);
  return {seen.moments().at(start / SeenRows::kBlockWidth).data(), size, size};
}

VectorXf damped_powers(const SeenRows& seen, Index inputs) {
  VectorXf powers(inputs);
  for (Index start = 0; start < inputs; start += SeenRows::kBlockWidth) {
    const auto block = block_of(seen, start, inputs);
    powers.segment(start, block.rows()) = block.diagonal();
  }
  // Of an input that was always zero nothing is known, so it counts as one like the others.
  const float usual = powers.sum() / static_cast<float>((powers.array() > 0).count());
  std::ranges::replace(powers, 0.0F, usual);
  return powers.array() + (kDamping * powers.mean());
}

/// Makes whole numbers of the weights. With moments = L * transposed(L), the product's error is the square of
/// transposed(L) * E, where E is what rounding took off. Row i of that reads the rows of E from i on. So the weights
/// are rounded from the last row up, each to the number that cancels most of what the rows below have left.
void round_block(Eigen::Ref<RowMajor> weights, const MatrixXf& moments, float limit) {
  // The strongest inputs come last, and so are rounded first, while many others can still make up for them.
  Ints order = first_numbers(moments.rows());
  std::ranges::stable_sort(order, {}, [&](Index input) { return moments(input, input); });
  const MatrixXf lower = MatrixXf(moments(order, order)).llt().matrixL();

  for (Index column = 0; column < weights.cols(); column += kPanelWidth) {
    auto panel = weights.middleCols(column, std::min(kPanelWidth, weights.cols() - column));
    RowMajor errors(panel.rows(), panel.cols());
    for (Index at = panel.rows() - 1, below = 0; at >= 0; --at, ++below) {
      const Eigen::RowVectorXf exact = panel.row(order[at]);
      const Eigen::RowVectorXf left = lower.col(at).tail(below).transpose() * errors.bottomRows(below);
      panel.row(order[at]) = (exact + (left / lower(at, at))).array().round().min(limit).max(-limit);
      errors.row(at) = exact - panel.row(order[at]);
    }
  }
}

/// Rounds to 256 levels, over a range that holds zero.
void round_as_the_runtime_does(Eigen::Ref<RowMajor> rows) {
  constexpr float kSteps = 255;
  const float least = std::min(rows.minCoeff(), 0.0F);
  const float step = (std::max(rows.maxCoeff(), 0.0F) - least) / kSteps;
  const float zero = std::round(-least / step);
  rows = (((rows.array() / step).round() + zero).min(kSteps).max(0) - zero) * step;
}

RowMajor held_out_rows(const SeenRows& seen, Index inputs) {
  std::vector<float> rows;
  for (const SeenRows::HeldOut& each : seen.held_out()) rows.insert(rows.end(), each.rows.begin(), each.rows.end());
  return Eigen::Map<const RowMajor>(rows.data(), std::ssize(rows) / inputs, inputs);
}

}  // namespace

std::optional<Tensor> balancing_factors(const Tensor& matrix, const SeenRows& seen) {
  const RowMajor weights = matrix_of(matrix);
  const VectorXf weight_powers = weights.stableNormalized().rowwise().squaredNorm();
  const Index inputs = weight_powers.size();
  const VectorXf input_powers = damped_powers(seen, inputs);
  const Eigen::ArrayXf ratios = (weight_powers.array() + (kLeastWeightPower / static_cast<float>(inputs))) /
                                (input_powers.array() / input_powers.sum());
  // With the fourth root, each input and its weights end up equally large, which makes both kinds of error smallest.
  const Eigen::ArrayXf factors = ratios.sqrt().sqrt();
  if (!(weights.array().colwise() / factors).allFinite()) return std::nullopt;
  return float_tensor({factors.data(), static_cast<size_t>(inputs)}, {inputs});
}

Rounding round_with_compensation(const Tensor& matrix, const Int8Product& product, const SeenRows& seen,
                                 const std::optional<Tensor>& input_factors) {
  const Index inputs = matrix.shape()[0];
  const VectorXf factors = factors_or_ones(input_factors, inputs);
  RowMajor weights = matrix_of(matrix);
  weights.array().colwise() /= factors.array();
  const Tensor scales = quantize_columns(tensor_of(weights), product.limit, product.least_scales).scales;
  weights.array().rowwise() /= vector_of(scales).transpose().array();

  const VectorXf powers = damped_powers(seen, inputs);
  for (Index start = 0; start < inputs; start += SeenRows::kBlockWidth) {
    MatrixXf moments = block_of(seen, start, inputs).selfadjointView<Eigen::Lower>();
    const Index size = moments.rows();
    moments.diagonal() = powers.segment(start, size);
    moments = factors.segment(start, size).asDiagonal() * moments * factors.segment(start, size).asDiagonal();
    round_block(weights.middleRows(start, size), moments, static_cast<float>(product.limit));
  }
  return {{cast(tensor_of(weights), Type::int8), scales}, input_factors};
}

double error_on_held_out_rows(const Tensor& matrix, const Rounding& rounding, const SeenRows& seen, bool rounds_rows) {
  const Index inputs = matrix.shape()[0];
  const RowMajor exact_rows = held_out_rows(seen, inputs);
  RowMajor rows = exact_rows * factors_or_ones(rounding.input_factors, inputs).asDiagonal();
  Index start = 0;
  for (const SeenRows::HeldOut& each : seen.held_out()) {
    const Index count = std::ssize(each.rows) / inputs;
    if (rounds_rows) round_as_the_runtime_does(rows.middleRows(start, count));
    start += count;
  }
  const RowMajor weights = matrix_of(rounding.columns.values) * vector_of(rounding.columns.scales).asDiagonal();
  RowMajor difference = rows * weights;
  difference.noalias() -= exact_rows * matrix_of(matrix);
  return difference.cast<double>().squaredNorm();
}

}  // namespace scanify
