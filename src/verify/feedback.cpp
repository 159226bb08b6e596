#include "src/verify/feedback.hpp"

#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {
namespace {

/// The samples may come from another runtime, which rounds otherwise. A share of the largest magnitude.
constexpr double kSameValue = 1e-3;

}  // namespace

std::optional<std::string> Feedback::output_that_gave(const Tensor& input) const {
  if (!is_floating(input.type())) return std::nullopt;
  std::optional<std::string> nearest;
  double least = kSameValue * largest_magnitude({input});
  for (const auto& [name, output] : wanted_before_) {
    const std::optional<double> distance = largest_distance({output}, {input});
    if (!distance || *distance >= least || !all_finite(output)) continue;
    nearest = name;
    least = *distance;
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
    routes_.emplace(*output, input);
    has_states = true;
  }
  got_before_ = tensors_in(has_states ? second.run(feeds) : run.got);
  wanted_before_ = tensors_in(run.wanted);
  for (const auto& [name, wanted] : wanted_before_) {
    if (got_before_.contains(name)) {
      tallies_[name].add(difference({wanted}, {got_before_.at(name)}, {}), {}, run.sample);
    }
  }
}

std::optional<double> Feedback::snr_db(const std::string& output) const {
  return routes_.empty() || !tallies_.contains(output) ? std::nullopt : tallies_.at(output).report(output).snr_db;
}

}  // namespace scanify
