#include <algorithm>
#include "src/pipeline/stages.hpp"
#include "src/scan/int8/quantize.hpp"

namespace scanify {
namespace {

/// Below it, quantizing each step's state costs more than the 8-bit products save.
constexpr int64_t kSmallestFastInt8 = 256;

bool apply_int8(Scan& scan, RowScales scales, Recurrence& it) {
  if (multiplies_in_8_bits(scan)) return false;
  if (const Obstacle obstacle = quantize_to_int8(scan, scales, it.calibrator, it.site, *it.factory)) {
    it.warn("stays in floating point, because " + obstacle->reason);
    return false;
  }
  if (it.entry.hidden_size.value_or(kSmallestFastInt8) < kSmallestFastInt8) {
    it.warn(
        fmt::format("too small to gain speed from int8, which takes a hidden size of {} or more", kSmallestFastInt8));
  }
  return true;
}

bool apply_int8_to_weights(Scan& scan, Recurrence& it) {
  OrDeclined<NameSet> weights = store_weights_in_int8(scan, it.calibrator, it.site, *it.factory);
  if (!weights) {
    it.warn("stays in floating point, because " + weights.declined().reason);
    return false;
  }
  it.job.dequantized_weights.merge(*weights);
  return it.entry.quantized = true;
}

}  // namespace

bool transform_stage(Scan& scan, Recurrence& recurrence, StateExposure& states) {
  bool has_changed = states.expose(scan, recurrence.site, *recurrence.factory);
  if (recurrence.is_kept) return has_changed;
  if (const Job& job = recurrence.job; job.quantizes()) {
    const RowScales scales = job.may_use_all(kRowScaleOperators) ? RowScales::own : RowScales::shared;
    const bool rounds_rows = job.has_integer_products() && (scales == RowScales::own || has_a_batch_of_one(scan));
    has_changed |= rounds_rows ? apply_int8(scan, scales, recurrence) : apply_int8_to_weights(scan, recurrence);
  }
  recurrence.entry.quantized |= multiplies_in_8_bits(scan);
  return has_changed;
}

void report_calibration(Recurrence& recurrence) {
  if (recurrence.job.seen_rows == nullptr || !recurrence.entry.quantized || recurrence.is_kept) return;
  if (const OrDeclined<double> gain = recurrence.calibrator.gain_db()) {
    recurrence.entry.calibration_gain_db = *gain;
    if (recurrence.calibrator.lacked_rows()) {
      recurrence.warn(
          "was calibrated only in part, as happens if each sample is one step from a state of zeros; give longer "
          "sequences, which --stream takes whole");
    }
  } else {
    recurrence.warn("was not calibrated, because " + gain.declined().reason);
  }
}

}  // namespace scanify
