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
bool record_call(const SampleCall& call, CalledModel& model, const Samples& samples, const RowsByProbe& probes) {
  NamedLists seen = model.run(call);
  std::erase_if(seen, [&](const auto& output) { return !probes.contains(output.first); });
  const auto has_signal = [&](const auto& feed) { return samples.holds(feed.first) && !all_zero(feed.second); };
  const auto is_finite = [](const auto& probe) { return std::ranges::all_of(probe.second, all_finite); };
  if (std::ranges::none_of(call.feeds, has_signal) || !std::ranges::all_of(seen, is_finite)) return false;
  for (const auto& [name, list] : seen) {
    for (const Tensor& rows : list) probes.at(name)->add(rows);
  }
  return true;
}

}  // namespace

RecordedRows record_rows(const ProbedModel& probed, SampleCalls calls) {
  const Feeder& feeder = calls.feeder;
  CalledModel model(probed.model, calls);
  calls.trial = trial_for_samples(model.session(), feeder);
  int64_t useless = 0;
  calls.for_each("calibrating", [&](const SampleCall& call) {
    if (!record_call(call, model, *feeder.samples(), probed.rows_by_probe)) ++useless;
  });
  for (const auto& [name, rows] : probed.rows_by_probe) rows->finish();

  RecordedRows result{probed.rows};
  if (useless > 0) {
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
