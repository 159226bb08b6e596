#pragma once

#include <unordered_map>

#include "src/calibrate/sample_calls.hpp"
#include "src/fixed/format.hpp"
#include "src/scan/int8/seen_rows.hpp"

namespace scanify::fixed {

/// What is kept of the values that an activation took.
class SeenValues {
 public:
  /// This is far under a mask's own number, which may have been scaled down.
  static constexpr double kLargestUnmasked = 500;

  /// `call` counts from the start of its recording.
  void add(const Tensor& values, int64_t call);

  int64_t calls() const { return calls_; }
  /// This leaves out infinity and what comes near it, which saturate.
  const Range& range() const { return range_; }
  /// This also leaves out what a mask may have hidden.
  const Range& unmasked() const { return unmasked_; }
  /// Whether it still grew from call to call near the end of the recording, as a running total does.
  bool keeps_growing() const { return keeps_growing_; }

 private:
  int64_t calls_ = 0;
  Range range_;
  Range unmasked_;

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

/// Runs the model, which is in floats and has been made runnable, on the samples.
Observations observe(Model model, const SampleCalls& calls);

}  // namespace scanify::fixed
