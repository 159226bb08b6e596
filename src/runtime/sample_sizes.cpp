#include "src/runtime/sample_sizes.hpp"

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {

bool has_finite_number(const NamedLists& outputs) {
  for (const auto& [name, list] : outputs) {
    for (const Tensor& tensor : list) {
      if (std::ranges::any_of(to_reals(tensor), [](double value) { return std::isfinite(value); })) return true;
    }
  }
  return false;
}

Trial trial_for_samples(Session& session, const Feeder& feeder) {
  if (feeder.makes_nothing_up()) return kTrials[0];
  std::optional<Trial> first_that_ran;
  for (const Trial& trial : kTrials) {
    try {
      if (has_finite_number(session.try_run(feeder.feeds(trial)))) return trial;
      first_that_ran = first_that_ran.value_or(trial);
    } catch (const EndlessRun&) {
      break;
    } catch (const InputError&) {
      continue;
    }
  }
  return first_that_ran.value_or(kTrials[0]);
}

}  // namespace scanify
