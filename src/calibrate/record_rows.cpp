#include "src/calibrate/record_rows.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/runtime/sample_sizes.hpp"

namespace scanify {
namespace {

using RowsByProbe = decltype(ProbedModel::rows_by_probe);

/// Returns false if the sample is of no use. On zeros a layer shows only its biases, and one NaN spoils the 8-bit scale
/// of all the rows beside it.
bool record_sample(Session& session, const NamedTensors& feeds, const Feeder& feeder, const RowsByProbe& probes) {
  const Samples& samples = *feeder.samples();
  const auto has_signal = [&](const auto& feed) { return samples.holds(feed.first) && !all_zero(feed.second); };
  if (std::ranges::none_of(feeds, has_signal)) return false;
  NamedLists seen = session.run_feeds_of(feeder, feeds);
  std::erase_if(seen, [&](const auto& output) { return !probes.contains(output.first); });
  if (!std::ranges::all_of(seen, [](const auto& probe) { return std::ranges::all_of(probe.second, all_finite); })) {
    return false;
  }
  for (const auto& [name, list] : seen) {
    for (const Tensor& rows : list) probes.at(name)->add(rows);
  }
  return true;
}

/// Returns how many samples were of no use.
int64_t run_samples(Session& session, const Feeder& feeder, const RowsByProbe& probes, const Progress& progress) {
  const Samples& samples = *feeder.samples();
  int64_t useless = 0;
  for (Trial trial = trial_for_samples(session, feeder); trial.sample < samples.count(); ++trial.sample) {
    show_progress(progress, "calibrating", trial.sample, samples.count());
    try {
      if (!record_sample(session, feeder.feeds(trial), feeder, probes)) ++useless;
    } catch (const InputError& error) {
      fail("cannot calibrate, because the model does not run on {}; {}\n  {}", samples.label(trial.sample),
           feeder.advice(), error.what());
    }
  }
  for (const auto& [name, rows] : probes) rows->finish();
  return useless;
}

Session session_to_calibrate_in(const Model& model) {
  try {
    return Session(model, Optimization::none);  // The optimizer refuses some valid models.
  } catch (const InputError& error) {
    fail("cannot calibrate, because ONNX Runtime does not load the model; leave out --samples\n  {}", error.what());
  }
}

}  // namespace

RecordedRows record_rows(const ProbedModel& probed, const Feeder& feeder, const Progress& progress) {
  RecordedRows result{probed.rows};
  Session session = session_to_calibrate_in(probed.model);
  if (const int64_t useless = run_samples(session, feeder, probed.rows_by_probe, progress); useless > 0) {
    result.warnings.push_back(
        fmt::format("calibration left out {} of {}, which are all zeros or bring NaN or infinity to a layer", useless,
                    counted(feeder.samples()->count(), "sample")));
  }
  if (!feeder.makes_nothing_up()) {
    result.warnings.push_back(
        fmt::format("calibration ran on made-up values of {}; give real ones with --samples or --input",
                    quote_some(feeder.made_up_names())));
  }
  return result;
}

}  // namespace scanify
