#include "src/pipeline/conversion.hpp"
#include "src/scan/int8/quantize.hpp"

namespace scanify {
namespace {

/// Below this hidden size, quantizing each step's state costs more than the 8-bit products save.
constexpr int64_t kSmallestFastInt8 = 256;

Obstacle multiply_in_int8(Scan& scan, Calibrator& calibrator, NodeConversion& conversion) {
  const RowScales scales = conversion.plan().int8 == Int8::products ? RowScales::own : RowScales::shared;
  if (Obstacle obstacle = quantize_to_int8(scan, scales, calibrator, conversion.site, *conversion.factory)) {
    return obstacle;
  }
  if (conversion.row.hidden_size.value_or(kSmallestFastInt8) < kSmallestFastInt8) {
    conversion.warn(
        fmt::format("too small to gain speed from int8, which takes a hidden size of {} or more", kSmallestFastInt8));
  }
  return std::nullopt;
}

Obstacle store_in_int8(Scan& scan, Calibrator& calibrator, NodeConversion& conversion) {
  OrDeclined<NameSet> weights = store_weights_in_int8(scan, calibrator, conversion.site, *conversion.factory);
  if (!weights) return weights.declined();
  conversion.row.dequantized_weights.merge(*weights);
  return std::nullopt;
}

/// Returns whether it changed the Scan.
bool quantize(Scan& scan, Calibrator& calibrator, NodeConversion& conversion) {
  const Int8 int8 = conversion.plan().int8;
  const bool multiplies = int8 == Int8::products || (int8 == Int8::products_of_one_row && has_a_batch_of_one(scan));
  if (multiplies && multiplies_in_8_bits(scan)) return false;
  const Obstacle obstacle =
      multiplies ? multiply_in_int8(scan, calibrator, conversion) : store_in_int8(scan, calibrator, conversion);
  if (obstacle) conversion.warn("stays in floating point, because " + obstacle->reason);
  conversion.row.is_quantized |= !obstacle;
  return !obstacle;
}

void record_calibration(const Calibrator& calibrator, NodeConversion& conversion) {
  const OrDeclined<double> gain = calibrator.gain_db();
  if (!gain) {
    conversion.warn("was not calibrated, because " + gain.declined().reason);
    return;
  }
  conversion.row.calibration_gain_db = *gain;
  if (calibrator.lacked_rows()) {
    conversion.warn(
        "was calibrated only in part, as happens if each sample is one step from a state of zeros; give longer "
        "sequences, which --stream takes whole");
  }
}

}  // namespace

bool transform_scans(Scans& scans, const SeenRowsByMatrix* seen_rows, NodeConversion& conversion) {
  bool has_changed = false;
  Calibrator calibrator(seen_rows);
  for (Scan& scan : scans) {
    if (conversion.plan().quantizes()) has_changed |= quantize(scan, calibrator, conversion);
    conversion.row.is_quantized |= multiplies_in_8_bits(scan);
  }
  if (seen_rows != nullptr && conversion.row.is_quantized) record_calibration(calibrator, conversion);
  return has_changed;
}

}  // namespace scanify
