#include "src/hoist/hoist.hpp"
#include "src/pipeline/conversion.hpp"
#include "src/scan/int8/quantize.hpp"
#include "src/scan/tidy/tidy.hpp"

namespace scanify {
namespace {

/// Below this hidden size, quantizing each step's state costs more than the 8-bit products save.
constexpr int64_t kSmallestFastInt8 = 256;
constexpr int64_t kFewestStepsToHoist = 4;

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
        "sequences, which are taken whole also for a stream");
  }
}

bool gains_by_hoisting(Scan& scan, NodeConversion& conversion) {
  const Plan& plan = conversion.plan();
  const bool is_wanted = plan.runtime.speedups.contains(Speedup::hoisting_from_loops) && !plan.is_form_fixed &&
                         !is_layer(conversion.site.node) && !conversion.row.is_quantized;
  return is_wanted && !scan.may_change_shapes &&
         scan.steps.if_known().value_or(kFewestStepsToHoist) >= kFewestStepsToHoist &&
         hoist::has_small_steps(scan, *conversion.factory);
}

}  // namespace

bool hoist_from_loops(Scans& scans, NodeConversion& conversion) {
  if (scans.size() != 1 || !gains_by_hoisting(scans[0], conversion)) return false;
  const int nodes = scans[0].body.size();
  scans = hoist::hoist_from_loop(std::move(scans[0]), *conversion.factory);
  const bool has_changed = scans.size() != 1 || scans[0].body.size() < nodes;
  for (Scan& scan : scans) tidy(scan, *conversion.factory);
  conversion.row.is_hoisted = has_changed;
  return has_changed;
}

bool transform_scans(Scans& scans, const SeenRowsByMatrix* seen_rows, NodeConversion& conversion) {
  bool has_changed = false;
  Calibrator calibrator(seen_rows);
  for (Scan& scan : scans) {
    if (conversion.plan().uses_int8()) has_changed |= quantize(scan, calibrator, conversion);
    conversion.row.is_quantized |= multiplies_in_8_bits(scan);
  }
  if (seen_rows != nullptr && conversion.row.is_quantized) record_calibration(calibrator, conversion);
  return has_changed;
}

}  // namespace scanify
