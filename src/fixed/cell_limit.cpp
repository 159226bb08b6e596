#include "src/fixed/cell_limit.hpp"

namespace scanify::fixed {
namespace {

constexpr double kLimitAt8Bits = 4;
constexpr double kLimitAt16Bits = 16;
constexpr double kWidening = 4;
constexpr int kMostWidenings = 4;
/// A wider range is taken only if it gains so much, since short samples hide what it costs in a long recording.
constexpr double kClearGainDb = 3;

}  // namespace

Ranges ranges_with_clipped_cells(Graph& graph, const Observations& observations, const Repetition& repetition,
                                 const NoiseSetup& noise) {
  double limit = noise.format.bits() == 16 ? kLimitAt16Bits : kLimitAt8Bits;
  Ranges best = choose_ranges(graph, observations, repetition, noise.format, limit);
  if (best.largest_cell <= limit) return best;
  double best_db = snr_with_ranges(noise, best.by_value);
  for (int count = 0; count < kMostWidenings && limit < best.largest_cell; ++count) {
    limit *= kWidening;
    Ranges wider = choose_ranges(graph, observations, repetition, noise.format, limit);
    const double db = snr_with_ranges(noise, wider.by_value);
    if (db < best_db - kClearGainDb) break;
    if (db < best_db + kClearGainDb) continue;
    best = std::move(wider);
    best_db = db;
  }
  return best;
}

}  // namespace scanify::fixed
