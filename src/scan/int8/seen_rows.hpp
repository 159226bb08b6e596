#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "onnx_rewrite/tensor/tensor.hpp"
#include "src/common.hpp"

namespace scanify {

/// What is kept of the rows that a matrix was multiplied by on the samples. Its size does not depend on their number.
/// Some rows are held out as they are, to try a rounding on. Of the others it keeps the second moments.
class SeenRows {
 public:
  /// Columns are related only to those in their own block, so that time and memory stay linear in a matrix's size.
  static constexpr int64_t kBlockWidth = 1024;

  /// Rows of one product, which therefore shared one 8-bit scale.
  struct HeldOut {
    int64_t run = 0;
    std::vector<float> rows;
  };

  explicit SeenRows(int64_t width) : width_(width) {}

  /// The left-hand side of one product: finite, and [..., width]. Rows of zeros are left out.
  void add(const Tensor& rows);
  /// Call it after the last `add`.
  void finish() { add_pending_to_moments(); }

  int64_t count() const { return count_; }
  const std::vector<HeldOut>& held_out() const { return held_out_; }
  /// Each block has the lower triangle, by columns, of the sum of x * transposed(x). Each row x has length 1 in it, or
  /// a few loud ones would decide everything.
  const std::vector<std::vector<float>>& moments() const { return moments_; }

 private:
  bool is_held_out(int64_t run) const;
  void hold_out_fewer();
  void add_to_moments(const float* row);
  void add_pending_to_moments();

  int64_t width_;
  int64_t count_ = 0;
  int64_t hold_out_period_ = 4;
  std::vector<HeldOut> held_out_;
  std::vector<float> pending_;
  std::vector<std::vector<float>> moments_;
};

/// By the values of a matrix that has the nearest rounding. Unlike a name, those are the same in each form of a model.
using SeenRowsByMatrix = std::unordered_map<Tensor, std::shared_ptr<SeenRows>, TensorHash>;

}  // namespace scanify
