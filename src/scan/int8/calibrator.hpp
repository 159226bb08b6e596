#pragma once

#include "src/scan/int8/rounding.hpp"

namespace scanify {

/// Without VNNI, x86 adds pairs of products in 16 bits, with saturation. 2 * 255 * 64 still fits.
inline constexpr int kIntegerProductLimit = 64;

/// How 8-bit weights will be used.
struct Int8Product {
  int limit = kIntegerProductLimit;  // The largest weight.
  bool rounds_rows = true;
  bool may_scale_rows = false;
};

/// Chooses the rounding of one layer's weights.
class Calibrator {
 public:
  /// With no rows, every matrix gets the nearest rounding.
  explicit Calibrator(const SeenRowsByMatrix* seen) : seen_(seen) {}

  /// `matrices` are all those that one left-hand side is multiplied by. They get the same input factors.
  std::vector<Rounding> round(const std::vector<Tensor>& matrices, const Int8Product& product);

  /// Measures the gain on the held-out rows of all the products so far. Declines if they all have the nearest rounding.
  OrDeclined<double> gain_db() const;
  /// Whether some product had no rows to try a rounding on.
  bool lacked_rows() const { return lacked_rows_; }

 private:
  /// How far a product got: it was rounded, samples reached it, and other roundings were tried.
  enum class Stage : uint8_t { none, rounded, reached, tried };

  const SeenRows* rows_of(const std::vector<Tensor>& matrices) const;
  std::optional<Rounding> better_than_nearest(const Tensor& matrix, const SeenRows& rows, const Int8Product& product);

  const SeenRowsByMatrix* seen_;
  Stage furthest_ = Stage::none;
  bool lacked_rows_ = false;
  double nearest_error_ = 0;
  double error_ = 0;
};

}  // namespace scanify
