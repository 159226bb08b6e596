#include "src/verify/layers.hpp"

#include <algorithm>

#include "src/verify/nudge.hpp"

namespace scanify {
namespace {

/// The error of Tanh or Sigmoid does not shrink with its result, so a small output is judged as if it were this large.
constexpr double kLeastScale = 0.02;

struct Tally {
  OutputReport report;
  int64_t elements = 0;
  int64_t unjudged = 0;
};

std::vector<NamedTensors> tapped_values(const LayerComparison& models, const std::vector<Run>& runs) {
  Session actual(models.actual, models.optimization);
  std::vector<NamedTensors> values;
  for (const Run& run : runs) values.push_back(tensors_in(actual.run(run.feeds)));
  return values;
}

std::map<std::string, Tally> tallies_of(const LayerComparison& models, const std::vector<Tap>& taps,
                                        std::vector<Run>& runs) {
  const std::vector<NamedTensors> tapped = tapped_values(models, runs);
  Session expected(models.expected, models.optimization);
  std::map<std::string, Tally> tallies;
  for (size_t at = 0; at < runs.size(); ++at) {
    NamedTensors feeds = runs[at].feeds;
    for (const Tap& tap : taps) feeds.emplace(tap.input, tapped[at].at(tap.output));
    const NamedLists& outputs = runs[at].with_layers_replaced = expected.run(feeds);
    NudgedRuns nudged(expected, feeds, models.judges ? models.arithmetic.nudge() : 0);
    for (const Tap& tap : taps) {
      const List& wanted = outputs.at(tap.output);
      const Allowance allowance =
          models.arithmetic.allowance(element_type(wanted), std::max(largest_magnitude(wanted), kLeastScale));
      Difference found = nudged.judge(tap.output, wanted, {tapped[at].at(tap.output)}, allowance);
      if (!found.has_finite_values) continue;
      if (!models.judges) found.mismatch.clear();
      if (!found.mismatch.empty()) found.mismatch += ", on " + runs[at].sizes;
      Tally& tally = tallies[tap.layer];
      tally.report.name = tap.layer;
      tally.report.tolerance = std::max(tally.report.tolerance, allowance.tolerance);
      found.add_to(tally.report);
      tally.elements += found.elements;
      tally.unjudged += found.unjudged;
    }
  }
  return tallies;
}

}  // namespace

void compare_layers(LayerComparison models, std::vector<Run>& runs, Verification& result) {
  const std::vector<Tap> taps = add_taps(models.values, models.expected, models.actual);
  if (taps.empty()) return;
  std::map<std::string, Tally> tallies;
  // The taps hide sizes from the optimizer, which may then refuse what it took before.
  for (const Optimization optimization : {models.optimization, Optimization::none}) {
    try {
      models.optimization = optimization;
      tallies = tallies_of(models, taps, runs);
      break;
    } catch (const InputError& error) {
      if (optimization != Optimization::none) continue;
      result.notes.push_back(fmt::format("the layers' own outputs could not be read: {}", error.what()));
      break;
    }
  }
  for (const Tap& tap : taps) {
    const auto entry = tallies.extract(tap.layer);
    if (!entry) continue;
    const Tally& tally = entry.mapped();
    result.layers.push_back(tally.report);
    if (tally.unjudged > 0) {
      result.notes.push_back(unjudged_note("layer " + quote(tap.layer), tally.unjudged, tally.elements));
    }
  }
}

}  // namespace scanify
