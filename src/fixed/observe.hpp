#pragma once

#include <unordered_map>

#include "src/calibrate/sample_calls.hpp"
#include "src/fixed/format.hpp"
#include "src/fixed/operands.hpp"
#include "src/scan/int8/seen_rows.hpp"

namespace scanify::fixed {

/// What is kept of the values that an activation took.
class SeenValues {
 public:
  /// `call` counts from the start of its recording.
  void add(const Tensor& values, int64_t call);

  int64_t calls() const { return calls_; }
  /// Infinity saturates. It counts only in a mask, which has nothing else but zeros.
  Range range() const { return range_.magnitude() > 0 || infinities_.is_empty() ? range_ : infinities_; }
  bool is_masked() const { return std::min(range_.low, infinities_.low) < kMaskedLogit; }
  /// The least value that no mask has hidden.
  double least_unmasked() const { return least_unmasked_; }
  /// Whether it still grew from call to call near the end of the recording, as a running total does.
  bool keeps_growing() const { return keeps_growing_; }

 private:
  int64_t calls_ = 0;
  Range range_;
  Range infinities_;
  double least_unmasked_ = 0;

  // Growth is judged each time that the number of calls has doubled.
  double largest_ = 0;
  double largest_before_ = 0;
  int64_t new_largests_ = 0;
  bool keeps_growing_ = false;
};

/// Its size does not depend on the number of samples.
struct Observations {
  /// This has the activations that are fed or computed, but for those of tables. For a state's input it has
  /// only the values that start a recording.
  std::unordered_map<std::string, SeenValues> values;
  /// By the key of a `Product`, this has the rows that each of its groups multiplied.
  std::unordered_map<std::string, std::vector<SeenRows>> rows;
};

/// Runs the model, which is in floats, on the samples.
Observations observe(Model model, const SampleCalls& calls);

}  // namespace scanify::fixed
