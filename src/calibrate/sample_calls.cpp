#include "src/calibrate/sample_calls.hpp"

#include <algorithm>

namespace scanify {
namespace {

Session session_to_calibrate_in(const Model& model) {
  try {
    return Session(model, Optimization::none);  // The optimizer refuses some valid models.
  } catch (const InputError& error) {
    fail("cannot calibrate on --samples, because ONNX Runtime does not load the model\n  {}", error.what());
  }
}

}  // namespace

SampleCalls SampleCalls::of(const ModelPair& pair) {
  if (!pair.chunks) return {pair.feeder, nullptr, pair.fed_back, pair.options.progress};
  return {pair.feeder, &*pair.chunks, pair.chunks->carried(), pair.options.progress};
}

void SampleCalls::for_each(std::string_view stage, const std::function<void(const SampleCall&)>& visit,
                           int64_t most) const {
  const int64_t samples = std::min(feeder.samples()->count() - trial.sample, most);
  int64_t calls = 0;
  for (int64_t done = 0; done < samples && calls < most; ++done) {
    Trial each = trial;
    each.sample += done;
    const int64_t first = chunks != nullptr ? calls : 0;
    const auto make_call = [&](NamedTensors feeds, double share_of_the_sample) {
      if (calls == most) return;
      if (progress) progress(stage, (static_cast<double>(done) + share_of_the_sample) / static_cast<double>(samples));
      visit({std::move(feeds), each.sample, calls++ - first});
    };
    if (chunks != nullptr) {
      chunks->for_each_chunk(feeder.feeds(each), make_call);
    } else {
      make_call(feeder.feeds(each), 0);
    }
  }
}

CalledModel::CalledModel(const Model& model, const SampleCalls& calls)
    : feeder_(calls.feeder), session_(session_to_calibrate_in(model)), states_(calls.states) {}

NamedLists CalledModel::run(const SampleCall& call) {
  try {
    NamedLists outputs = session_.run_feeds_of(feeder_, states_.added_to(call.feeds, call.number));
    states_.keep(outputs, call.number);
    return outputs;
  } catch (const InputError& error) {
    fail("cannot calibrate, because the model does not run on {}; {}\n  {}", feeder_.samples()->label(call.sample),
         feeder_.advice(), error.what());
  }
}

}  // namespace scanify
