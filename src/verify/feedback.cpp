#include "src/verify/feedback.hpp"

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {
namespace {

/// The samples may come from another runtime, which rounds otherwise. A share of the largest magnitude.
constexpr double kSameValue = 1e-3;

}  // namespace

std::optional<std::string> Feedback::output_that_gave(const Tensor& input) const {
  if (!is_floating(input.type())) return std::nullopt;
  const std::vector<double> values = to_reals(input);
  std::optional<std::string> nearest;
  double limit = kSameValue * largest_magnitude({input});
  const auto is_near = [&](double a, double b) { return std::abs(a - b) < limit; };
  for (const auto& [name, output] : wanted_before_) {
    const bool has_its_form = output.tensor.type() == input.type() && output.tensor.shape() == input.shape();
    if (limit == 0 || !has_its_form || !std::ranges::equal(output.values, values, is_near)) continue;
    nearest = name;
    limit = largest_distance({output.tensor}, {input}).value_or(0);
  }
  return nearest;
}

void Feedback::add(const Run& run, Session& second) {
  NamedTensors feeds = run.feeds;
  bool has_states = false;
  for (auto& [input, value] : feeds) {
    const std::optional<std::string> output = output_that_gave(value);
    if (!output || !got_before_.contains(*output)) continue;
    value = got_before_.at(*output);
    states_.insert(input);
    has_states = true;
  }
  got_before_ = tensors_in(has_states ? second.run(feeds) : run.got);
  wanted_before_.clear();
  for (const auto& [name, wanted] : tensors_in(run.wanted)) {
    wanted_before_.emplace(name, Output{wanted, to_reals(wanted)});
    if (got_before_.contains(name)) {
      tallies_[name].add(difference({wanted}, {got_before_.at(name)}, {}), {}, run.sample);
    }
  }
}

std::optional<double> Feedback::snr_db(const std::string& output) const {
  return states_.empty() || !tallies_.contains(output) ? std::nullopt : tallies_.at(output).report(output).snr_db;
}

}  // namespace scanify
