#include "src/scan/int8/seen_rows.hpp"

#include <Eigen/Core>
#include <algorithm>

#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {
namespace {

/// Rows are held out in runs, because neighbouring steps are much alike.
constexpr int64_t kRowsInARun = 16;
constexpr int64_t kFirstHeldOutRun = 3;
constexpr int64_t kMostHeldOutRuns = 32;
constexpr int64_t kMostPendingRows = 128;

}  // namespace

void SeenRows::add(const Tensor& rows) {
  const std::vector<float> values = to_floats(rows);
  bool continues_held_out = false;
  for (int64_t start = 0; start + width_ <= std::ssize(values); start += width_) {
    const Eigen::Map<const Eigen::ArrayXf> row(&values[start], width_);
    if ((row == 0).all()) continue;
    const int64_t run = count_++ / kRowsInARun;
    if (run >= kMostHeldOutRuns * hold_out_period_) hold_out_fewer();
    if (!is_held_out(run)) {
      add_to_moments(row.data());
      continues_held_out = false;
      continue;
    }
    if (!std::exchange(continues_held_out, true)) held_out_.push_back({run});
    held_out_.back().rows.insert(held_out_.back().rows.end(), row.begin(), row.end());
  }
}

bool SeenRows::is_held_out(int64_t run) const { return run % hold_out_period_ == kFirstHeldOutRun; }

/// Every other run goes, so those that stay are still spread over all the samples.
void SeenRows::hold_out_fewer() {
  hold_out_period_ *= 2;
  const auto goes = [&](const HeldOut& each) { return !is_held_out(each.run); };
  for (const HeldOut& each : held_out_) {
    for (size_t start = 0; goes(each) && start < each.rows.size(); start += width_) add_to_moments(&each.rows[start]);
  }
  std::erase_if(held_out_, goes);
}

void SeenRows::add_to_moments(const float* row) {
  // In double, so that no square overflows.
  const Eigen::VectorXf unit = Eigen::Map<const Eigen::VectorXf>(row, width_).cast<double>().normalized().cast<float>();
  pending_.insert(pending_.end(), unit.begin(), unit.end());
  if (std::ssize(pending_) == kMostPendingRows * width_) add_pending_to_moments();
}

void SeenRows::add_pending_to_moments() {
  if (pending_.empty()) return;
  const Eigen::Map<const Eigen::MatrixXf> columns(pending_.data(), width_, std::ssize(pending_) / width_);
  moments_.resize((width_ + kBlockWidth - 1) / kBlockWidth);
  for (int64_t start = 0; start < width_; start += kBlockWidth) {
    const int64_t size = std::min(kBlockWidth, width_ - start);
    std::vector<float>& block = moments_[start / kBlockWidth];
    block.resize(size * size);
    Eigen::Map<Eigen::MatrixXf>(block.data(), size, size)
        .selfadjointView<Eigen::Lower>()
        .rankUpdate(columns.middleRows(start, size));
  }
  pending_.clear();
}

}  // namespace scanify
