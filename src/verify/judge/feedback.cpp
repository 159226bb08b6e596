#include "src/verify/judge/feedback.hpp"

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {
namespace {

/// The samples may come from another runtime, which rounds otherwise. But states that an 8-bit model gave must not
/// pass, since their error is what is to be measured. A share of the largest magnitude.
constexpr double kSameValue = 2e-5;

bool have_one_form(const Tensor& a, const Tensor& b) {
  return is_floating(a.type()) && a.type() == b.type() && a.shape() == b.shape();
}

bool seems_to_have_states(const Run& run) {
  const NamedTensors outputs = tensors_in(run.wanted);
  return run.feeds.size() > 1 && std::ranges::any_of(run.feeds, [&](const auto& input) {
           return std::ranges::any_of(outputs,
                                      [&](const auto& output) { return have_one_form(input.second, output.second); });
         });
}

}  // namespace

std::optional<std::string> Feedback::output_that_gave(const Tensor& input) const {
  const std::vector<double> values = to_reals(input);
  std::optional<std::string> nearest;
  double limit = kSameValue * largest_magnitude({input});
  const auto is_near = [&](double a, double b) { return std::abs(a - b) < limit; };
  for (const auto& [name, output] : wanted_before_) {
    if (limit == 0 || !have_one_form(output.tensor, input) || !std::ranges::equal(output.values, values, is_near)) {
      continue;
    }
    nearest = name;
    limit = largest_distance({output.tensor}, {input}).value_or(0);
  }
  return nearest;
}

void Feedback::add(const Run& run, Session& second) {
  NamedTensors feeds = run.feeds;
  if (runs_++ == 0) may_have_states_ = seems_to_have_states(run);
  bool has_states = false;
  for (auto& [input, value] : feeds) {
    const std::optional<std::string> output = output_that_gave(value);
    if (!output || !got_before_.contains(*output)) continue;
    value = got_before_.at(*output);
    ++times_fed_[input];
    fed_from_[input] = *output;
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

std::vector<std::string> Feedback::states() const {
  std::vector<std::string> inputs;
  for (const auto& [input, times] : times_fed_) {
    if (2 * times >= runs_) inputs.push_back(input);
  }
  return inputs;
}

NameSet Feedback::state_outputs() const {
  NameSet outputs;
  for (const std::string& input : states()) outputs.insert(fed_from_.at(input));
  return outputs;
}

std::vector<std::string> Feedback::notes() const {
  const std::vector<std::string> inputs = states();
  if (inputs.empty()) {
    if (!may_have_states_) return {};
    return {
        "the error that builds up in states from call to call was not measured; for that, give the original's calls in "
        "order"};
  }
  int64_t least = runs_;
  for (const std::string& input : inputs) least = std::min(least, times_fed_.at(input));
  return {fmt::format("for \"fed back\", {} came from the second model's own call before, in {} of {}",
                      quote_some(inputs), least, counted(runs_, "sample"))};
}

std::optional<double> Feedback::snr_db(const std::string& output) const {
  return states().empty() || !tallies_.contains(output) ? std::nullopt : tallies_.at(output).report(output).snr_db;
}

}  // namespace scanify
