#include "src/verify/judge/layers.hpp"

#include <algorithm>

#include "src/verify/judge/nudge.hpp"

namespace scanify {
namespace {

/// The error of Tanh or Sigmoid does not shrink with its result, so a small output is judged as if it were this large.
constexpr double kLeastScale = 0.02;

/// A layer's outputs differ in size, and a large cell state would hide the noise of the others. So the noisiest speaks
/// for the layer.
OutputReport report_on_layer(const std::string& name, const Tally& whole, const std::map<std::string, Tally>& outputs) {
  OutputReport report = whole.report(name);
  for (const auto& [output, tally] : outputs) {
    const OutputReport own = tally.report(output);
    if (!own.snr_db || own.snr_db > report.snr_db) continue;
    report.snr_db = own.snr_db;
    report.worst_sample = own.worst_sample;
  }
  return report;
}

}  // namespace

LayerJudge::LayerJudge(LayerComparison models, Trials& trials) : models_(std::move(models)), trials_(trials) {
  std::erase_if(models_.values,
                [&](const LayerValue& value) { return models_.chunks && !models_.chunks->gives(value.name); });
  taps_ = add_taps(models_.values, models_.expected, models_.actual);
  for (const Tap& tap : taps_) {
    if (models_.chunks) models_.chunks->add_copy(tap.output, tap.value);
  }
}

NamedLists LayerJudge::run_both(NamedTensors& feeds) {
  Run run;
  if (models_.chunks) {
    run.feeds = feeds = models_.chunks->in_whole_chunks(feeds);
    models_.chunks->run(*actual_, run);
  } else {
    run.got = actual_->run(feeds);
  }
  for (const Tap& tap : taps_) feeds.emplace(tap.input, run.got.at(tap.output).at(0));
  return expected_->run(feeds);
}

LayerJudge::Tallies LayerJudge::compare_all(Optimization optimization) {
  actual_ = std::make_unique<Session>(models_.actual, optimization);
  expected_ = std::make_unique<Session>(models_.expected, optimization);
  const Arithmetic& arithmetic = trials_.variations().arithmetic();
  Tallies tallies;
  for (int64_t number = 0; number < trials_.count(); ++number) {
    trials_.show_progress("comparing the layers", number);
    Run run = trials_.inputs(number);
    const NamedLists outputs = run_both(run.feeds);
    NudgedRuns nudged(*expected_, run.feeds, arithmetic.nudge());
    for (const Tap& tap : taps_) {
      const List& wanted = outputs.at(tap.output);
      const List got{run.feeds.at(tap.input)};
      const Allowance allowance =
          arithmetic.allowance(element_type(wanted), std::max(largest_magnitude(wanted), kLeastScale));
      LayerTally& tally = tallies[tap.layer];
      const bool needs_verdict = models_.judges && tally.whole.total().mismatch.empty();
      Difference found =
          needs_verdict ? nudged.judge(tap.output, wanted, got, allowance) : difference(wanted, got, allowance);
      if (!found.has_finite_values) continue;
      if (!needs_verdict) found.mismatch.clear();
      if (!found.mismatch.empty()) found.mismatch += ", on " + run.label;
      tally.whole.add(found, allowance, run.sample);
      tally.by_output[tap.output].add(found, allowance, run.sample);
    }
  }
  return tallies;
}

const LayerJudge::Results& LayerJudge::compare_once() {
  if (results_) return *results_;
  Results& results = results_.emplace(Results{});
  if (taps_.empty()) return results;
  Tallies tallies;
  // The taps hide sizes from the optimizer, which may then refuse what it took before.
  for (const Optimization optimization : {trials_.optimization(), Optimization::none}) {
    try {
      tallies = compare_all(optimization);
      break;
    } catch (const InputError& error) {
      expected_.reset();
      actual_.reset();
      if (optimization != Optimization::none) continue;
      results.notes.push_back(fmt::format("the layers' own outputs could not be read: {}", error.what()));
      break;
    }
  }
  for (const Tap& tap : taps_) {
    const auto entry = tallies.extract(tap.layer);
    if (!entry || !entry.mapped().whole.total().has_finite_values) continue;
    results.layers.push_back(report_on_layer(tap.layer, entry.mapped().whole, entry.mapped().by_output));
    if (const Difference& total = entry.mapped().whole.total(); total.unjudged > 0) {
      if (total.unjudged == total.elements) ++results.unjudged_layers;
      results.notes.push_back(unjudged_note("layer " + quote(tap.layer), total.unjudged, total.elements));
    }
  }
  return results;
}

NamedLists LayerJudge::outputs_with_layers_replaced(const NamedTensors& feeds) {
  const auto agrees = [](const OutputReport& layer) { return layer.mismatch.empty(); };
  if (!models_.judges || !std::ranges::all_of(compare_once().layers, agrees) || !expected_) return {};
  NamedTensors with_layers = feeds;
  return run_both(with_layers);
}

}  // namespace scanify
