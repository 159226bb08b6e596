#pragma once

#include "src/scan/int8/rounding.hpp"

namespace scanify {

/// Chooses the rounding of one layer's weights.
class Calibrator {
 public:
  /// With no rows, every matrix gets the nearest rounding.
  explicit Calibrator(const SeenRowsByMatrix* seen) : seen_(seen) {}

  /// `matrices` are all those that one left-hand side is multiplied by. They get the same input factors.
  std::vector<Rounding> round(const std::vector<Tensor>& matrices, const Int8Product& product);
  /// Gives the rounding of a float32 matrix that does clearly better on the held-out rows, if one does.
  std::optional<Rounding> better_than_nearest(const Tensor& matrix, const SeenRows& rows, const Int8Product& product);

  /// Measures the gain on the held-out rows of all the products so far. Declines if they all have the nearest rounding.
  OrDeclined<double> gain_db() const;
  /// Whether some product had no rows to try a rounding on.
  bool lacked_rows() const { return lacked_rows_; }

 private:
  /// How far a product got: it was rounded, samples reached it, and other roundings were tried.
  enum class Stage : uint8_t { none, rounded, reached, tried };

  const SeenRows* rows_of(const std::vector<Tensor>& matrices) const;

  const SeenRowsByMatrix* seen_;
  Stage furthest_ = Stage::none;
  bool lacked_rows_ = false;
  double nearest_error_ = 0;
  double error_ = 0;
};

}  // namespace scanify
