#include "src/inspect/commands.hpp"

#include <algorithm>

#include "src/api.hpp"
#include "src/inspect/proposals.hpp"

namespace scanify::inspection {
namespace {

constexpr const char* kDefaultTarget = "onnxruntime";

// These stand in for a size that only the user knows. The first unrolls quickly, and the second fills a long kernel.
constexpr int64_t kShortLength = 16;
constexpr int64_t kLongLength = 512;

/// What a conversion gave, without the model.
struct TriedOptions {
  Options options;
  Report report;
  std::string refusal;

  /// The nodes that the target leaves to the processor, and those that still run once for each call.
  int64_t slow_nodes() const {
    int64_t count = report.sequence ? report.sequence->nodes_in_loops : 0;
    for (const auto& [op, nodes] : report.unsupported) count += nodes;
    return count;
  }
};

TriedOptions try_options(const Subject& subject, const Options& options) {
  show_progress(subject.progress, "trying conversions");
  const Options with_short = with_stand_ins(options, kShortLength);
  const Options with_long = with_stand_ins(options, kLongLength);
  Attempt attempt = try_conversion(subject.model, with_short);
  if (!attempt.result && flags_of(with_long) != flags_of(with_short)) {
    attempt = try_conversion(subject.model, with_long);
  }
  return {options, std::move(attempt.report), attempt.refusal};
}

/// Tries the options as they are, then with the branches picked, then with all sizes fixed, and last with a fixed
/// number of calls. Takes the first that converts with the fewest slow nodes, or else the last. `length` is that of
/// time.
TriedOptions fix_until_it_converts(const Subject& subject, const Options& options, int64_t length,
                                   const std::optional<std::string>& axis_of_calls = std::nullopt) {
  std::vector<Options> choices{options, with_branches_picked(options, subject.survey)};
  choices.push_back(with_fixed_sizes(choices.back(), subject.survey, length));
  if (axis_of_calls) {
    choices.push_back(choices.back());
    choices.back().dims[*axis_of_calls] = kUsersCount;
  }
  // With a fallback, a dynamic size would be only a warning.
  if (subject.target && options.target == subject.target->name && subject.target->needs_fixed_shapes) {
    choices.erase(choices.begin(), choices.end() - 1);
  }

  TriedOptions best = try_options(subject, choices[0]);
  for (size_t at = 1; at < choices.size() && (!best.refusal.empty() || best.slow_nodes() > 0); ++at) {
    if (flags_of(choices[at]) == flags_of(choices[at - 1])) continue;
    TriedOptions tried = try_options(subject, choices[at]);
    if (!best.refusal.empty() || (tried.refusal.empty() && tried.slow_nodes() < best.slow_nodes())) {
      best = std::move(tried);
    }
  }
  return best;
}

void offer(const std::string& job, const TriedOptions& tried, Report& report) {
  if (tried.refusal.empty()) report.commands.push_back({job, flags_of(tried.options)});
}

Options with_states(Options options, const Survey& survey) {
  if (!survey.is_streamed) options.states = {survey.state_pairs.begin(), survey.state_pairs.end()};
  return options;
}

void offer_the_target(const Subject& subject, const std::string& target, Report& report) {
  const TriedOptions tried = fix_until_it_converts(subject, {.target = target}, kUsersChoice);
  offer("target", tried, report);
  if (!tried.refusal.empty()) report.refusals["target"] = tried.refusal;
}

void offer_a_stream(const Subject& subject, Report& report) {
  Options options = with_states({.target = kDefaultTarget, .stream = subject.survey.stream_axes()}, subject.survey);
  TriedOptions tried = fix_until_it_converts(subject, options, kLeftDynamic);
  if (!tried.refusal.empty() && !options.states.empty()) {
    options.states.clear();  // The pairs are a guess, and the refusal would speak of a flag that nobody gave.
    tried = fix_until_it_converts(subject, options, kLeftDynamic);
  }
  report.stream = tried.refusal.empty() ? tried.report.stream : std::nullopt;
  if (report.stream && subject.target) {
    options.target = subject.target->name;
    tried = fix_until_it_converts(subject, options, report.stream->multiple);
  }
  offer("stream", tried, report);
  if (!tried.refusal.empty()) report.refusals["stream"] = tried.refusal;
}

void offer_a_sequence(const Subject& subject, Report& report) {
  Options options = with_states({.target = kDefaultTarget, .sequence = true}, subject.survey);
  TriedOptions tried = fix_until_it_converts(subject, options, kUsersChoice);
  if (tried.report.sequence && subject.target) {
    options.target = subject.target->name;
    tried = fix_until_it_converts(subject, options, kUsersChoice, tried.report.sequence->axis);
  }
  offer("sequence", tried, report);
}

void offer_freed_sizes(const Subject& subject, Report& report) {
  if (subject.target && subject.target->needs_fixed_shapes) return;
  const Options base{.target = subject.target ? subject.target->name : kDefaultTarget};
  for (const Options& options : ways_to_free_sizes(base, subject.survey)) {
    const TriedOptions tried = try_options(subject, options);
    offer("free", tried, report);
    if (tried.refusal.empty()) return;
  }
}

/// These are the changes that have been measured to gain speed in ONNX Runtime.
bool gets_faster(const NodeReport& node) {
  if (node.outcome == Outcome::scan) return node.op == "Loop" || node.op == "Steps" || node.op == "RNN";
  return !node.native_op.empty() && node.native_op != node.op;
}

void offer_speed(const Subject& subject, Report& report) {
  const TriedOptions tried = try_options(subject, {.target = kDefaultTarget});
  if (std::ranges::any_of(tried.report.nodes, gets_faster)) offer("faster", tried, report);
}

}  // namespace

void add_commands(const Subject& subject, Report& report) {
  const Survey& survey = subject.survey;
  if (subject.target) offer_the_target(subject, subject.target->name, report);
  if (survey.time && !survey.takes_one_frame()) offer_a_stream(subject, report);
  if (!survey.state_pairs.empty()) offer_a_sequence(subject, report);
  offer_freed_sizes(subject, report);
  offer_speed(subject, report);
}

}  // namespace scanify::inspection
