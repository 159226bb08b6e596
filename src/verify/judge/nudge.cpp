#include "src/verify/judge/nudge.hpp"

#include <random>

#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/runtime/feeds.hpp"
#include "src/verify/run/runnable.hpp"

namespace scanify {
namespace {

/// Each pattern goes both ways, so that a value near a threshold crosses it.
constexpr int kPatterns = 4;

NamedTensors nudged(NamedTensors feeds, double nudge, int pattern) {
  std::mt19937 random(pattern);
  std::uniform_real_distribution share(-1.0, 1.0);
  for (auto& [name, tensor] : feeds) {
    if (!is_floating(tensor.type())) continue;
    std::vector<double> values = to_reals(tensor);
    if (all_whole(values)) continue;
    for (double& value : values) value *= 1 + (nudge * share(random));
    tensor = real_tensor(tensor.type(), values, tensor.shape());
  }
  feeds.emplace(kLayerGain, layer_gain(1 + (nudge * (pattern + 1) / kPatterns)));
  return feeds;
}

}  // namespace

std::vector<NamedLists> NudgedRuns::run() const {
  std::vector<NamedLists> runs;
  for (int pattern = 0; pattern < kPatterns; ++pattern) {
    for (const double nudge : {nudge_, -nudge_}) {
      try {
        runs.push_back(original_.try_run(nudged(feeds_, nudge, pattern)));
      } catch (const EndlessRun&) {
        return runs;
      } catch (const InputError&) {
        continue;  // It excuses nothing.
      }
    }
  }
  return runs;
}

Difference NudgedRuns::judge(const std::string& name, const List& expected, const List& actual,
                             const Allowance& allowance) {
  Difference plain = difference(expected, actual, allowance);
  if (nudge_ == 0 || !plain.is_in_values()) return plain;
  if (!runs_) runs_ = run();
  std::vector<List> values;
  for (const NamedLists& outputs : *runs_) {
    if (outputs.contains(name)) values.push_back(outputs.at(name));
  }
  return difference(expected, actual, allowance, values);
}

std::string unjudged_note(const std::string& subject, int64_t unjudged, int64_t elements) {
  return fmt::format(
      "{} could not be judged in {} of {}, where the original itself moves as far when its input moves by a rounding",
      subject, unjudged, counted(elements, "element"));
}

}  // namespace scanify
