#include "src/scan/int8/calibrator.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace scanify {
namespace {

/// A rounding must leave less than this share of the error, half a decibel, since a smaller gain may be chance.
constexpr double kClearlyBetter = 0.89;

std::vector<Rounding> split_like(const Rounding& joined, const std::vector<Tensor>& matrices) {
  std::vector<Rounding> parts;
  int64_t start = 0;
  for (const Tensor& matrix : matrices) {
    const int64_t count = matrix.shape()[1];
    parts.push_back({{joined.columns.values.slice(1, start, count), joined.columns.scales.slice(0, start, count)},
                     joined.input_factors});
    start += count;
  }
  return parts;
}

}  // namespace

const SeenRows* Calibrator::rows_of(const std::vector<Tensor>& matrices) const {
  if (seen_ == nullptr) return nullptr;
  for (const Tensor& matrix : matrices) {
    const auto found = seen_->find(quantize_columns(matrix, kIntegerProductLimit).values);
    if (found != seen_->end() && found->second->count() > 0) return found->second.get();
  }
  return nullptr;
}

std::optional<Rounding> Calibrator::better_than_nearest(const Tensor& matrix, const SeenRows& rows,
                                                        const Int8Product& product) {
  const auto error_of = [&](const Rounding& rounding) {
    return error_on_held_out_rows(matrix, rounding, rows, product.rounds_rows);
  };
  const double nearest_error = error_of({quantize_columns(matrix, product.limit, product.least_scales)});
  if (!std::isnormal(nearest_error)) return std::nullopt;

  std::optional<Rounding> best;
  double least_error = nearest_error;
  const auto consider = [&](const std::optional<Tensor>& input_factors) {
    Rounding rounding = round_with_compensation(matrix, product, rows, input_factors);
    if (const double error = error_of(rounding); error < kClearlyBetter * least_error) {
      best = std::move(rounding);
      least_error = error;
    }
  };
  consider(std::nullopt);
  if (const auto factors = product.may_scale_rows ? balancing_factors(matrix, rows) : std::nullopt) consider(factors);
  nearest_error_ += nearest_error;
  error_ += least_error;
  return best;
}

std::vector<Rounding> Calibrator::round(const std::vector<Tensor>& matrices, const Int8Product& product) {
  const SeenRows* rows = rows_of(matrices);
  furthest_ = std::max(furthest_, rows != nullptr ? Stage::reached : Stage::rounded);
  if (rows == nullptr || rows->held_out().empty()) {
    lacked_rows_ = true;
  } else {
    furthest_ = Stage::tried;
    std::vector<Tensor> parts;
    for (const Tensor& matrix : matrices) parts.push_back(cast(matrix, Type::float32));
    if (const auto better = better_than_nearest(concat(parts, 1), *rows, product)) return split_like(*better, matrices);
  }
  std::vector<Rounding> nearest;
  for (const Tensor& matrix : matrices) nearest.push_back({quantize_columns(matrix, product.limit)});
  return nearest;
}

OrDeclined<double> Calibrator::gain_db() const {
  switch (furthest_) {
    case Stage::none: return decline("its weights were 8-bit already");
    case Stage::rounded: return decline("no usable sample reaches it");
    case Stage::reached: return decline("the samples have too few steps to hold some out; give more");
    case Stage::tried: break;
  }
  if (error_ >= nearest_error_) return decline("the nearest rounding did as well on the steps that were held out");
  return 10 * std::log10(nearest_error_ / std::max(error_, nearest_error_ * std::numeric_limits<double>::epsilon()));
}

}  // namespace scanify
