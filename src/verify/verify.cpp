#include "src/verify/verify.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "onnx_rewrite/graph/walk.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "onnx_rewrite/transform/signature.hpp"
#include "src/verify/difference.hpp"
#include "src/verify/feeds.hpp"
#include "src/verify/pieces.hpp"
#include "src/verify/runnable.hpp"

namespace scanify {
namespace {

/// Tried in order, until enough have run. The later ones serve models that take one row, or need a long input.
constexpr std::array<Trial, 9> kTrials = {
    {{7, 3}, {16, 1, true}, {2, 5}, {5, 1}, {11, 1, true}, {64, 2}, {200, 1, true}, {256, 1}, {512, 1, true}}};
constexpr int kEnoughRuns = 3;
/// A last resort, since over many steps of random input a correct result may drift off too.
constexpr int64_t kLongTrial = 64;

double tolerance_of(Type type) {
  switch (type) {
    case Type::float64: return 1e-9;
    case Type::float32: return 1e-4;
    case Type::float16: return 1e-2;
    case Type::bfloat16: return 5e-2;
    default: return 0;
  }
}

bool is_8_bit(const Survey& survey) { return survey.has_8_bit_products || survey.has_8_bit_lstm; }

/// No floating output is more exact than the coarsest arithmetic that may lie before it.
double least_tolerance(const Survey& expected, const Survey& actual) {
  double tolerance = 0;
  if (is_8_bit(expected) || is_8_bit(actual)) tolerance = is_8_bit(expected) == is_8_bit(actual) ? 2e-2 : 0.1;
  for (const Survey* survey : {&expected, &actual}) {
    for (const Type type : survey->types) tolerance = std::max(tolerance, tolerance_of(type));
  }
  return tolerance;
}

std::string sizes_text(const NamedTensors& feeds) {
  std::vector<std::string> parts;
  for (const auto& [name, tensor] : feeds) parts.push_back(printable(name) + shape_text(tensor.shape()));
  return join(parts, " ");
}

class Comparer {
 public:
  Comparer(Model expected, Model actual, const CompareOptions& options, const std::vector<StateReport>& states)
      : options_(options), states_(states), expected_(std::move(expected)), actual_(std::move(actual)) {}

  Verification run() {
    Model sized = expected_;  // Only to choose the inputs by: the original runs as it is.
    fix_inputs(*sized.proto.mutable_graph(), options_.dims, options_.shapes);
    const Survey first = survey_of(std::move(sized));
    const Survey second = survey_of(actual_);
    const Feeder feeder(first, second, options_.inputs);
    if (!states_.empty()) unsized_ = survey_of(expected_);
    least_tolerance_ = least_tolerance(first, second);
    is_8_bit_ = is_8_bit(second);
    for (Model* model : {&expected_, &actual_}) {
      for (std::string& text : make_runnable(*model, model == &expected_ ? states_ : std::vector<StateReport>())) {
        note(std::move(text));
      }
    }
    if (!first.conditional.empty()) {
      note("in a branch or a loop that the inputs may not have reached: " + quote_some(first.conditional));
    }
    try {
      require_same_inputs(first, second);
      require_same_outputs();
      run_trials(feeder);
      conclude();
    } catch (const Fault& fault) {
      result_.failure = fault.what();
    }
    result_.passed = result_.failure.empty();
    return std::move(result_);
  }

 private:
  void note(std::string text) {
    if (std::ranges::count(result_.notes, text) == 0) result_.notes.push_back(std::move(text));
  }

  template <class Action>
  static auto failing_as(const std::string& what, Action action) {
    try {
      return action();
    } catch (const Fault& fault) {
      fail(what, ": ", fault.what());
    }
  }

  void require_same_inputs(const Survey& first, const Survey& second) const {
    for (const Input& input : second.inputs) {
      const bool is_fed = input.has_default || options_.inputs.contains(input.name) ||
                          std::ranges::count(first.inputs, input.name, &Input::name) > 0 ||
                          std::ranges::count(states_, input.name, &StateReport::input) > 0;
      if (is_fed) continue;
      fail("only the second model takes ", quote(input.name), "; give it with --input ", printable(input.name),
           "=FILE");
    }
  }

  void require_same_outputs() const {
    std::map<std::string, int> kinds;
    for (const ValueInfoProto& output : actual_.proto.graph().output()) {
      kinds[output.name()] = output.type().value_case();
    }
    for (const ValueInfoProto& output : expected_.proto.graph().output()) {
      const auto found = kinds.find(output.name());
      if (found == kinds.end()) fail("output ", quote(output.name()), " is missing");
      if (const int kind = output.type().value_case(); kind != 0 && found->second != 0 && kind != found->second) {
        fail("output ", quote(output.name()), " is another kind of value, such as a sequence for a tensor");
      }
    }
  }

  void run_trials(const Feeder& feeder) {
    const Session expected = failing_as("nothing was compared, because ONNX Runtime does not load the original",
                                        [&] { return Session(expected_); });
    const Session actual = failing_as("ONNX Runtime loads the original, but not the model to compare with it",
                                      [&] { return Session(actual_); });
    std::string first_refusal;
    for (const Trial& trial : kTrials) {
      if (trial.time >= kLongTrial && result_.runs > 0) break;
      NamedTensors feeds;
      NamedLists wanted;
      try {
        feeds = feeder.feeds(trial);
        wanted = expected.run_for_lists(feeds);
      } catch (const Fault& fault) {
        if (first_refusal.empty()) {
          first_refusal = cat(feeds.empty() ? "" : "on " + sizes_text(feeds) + ": ", fault.what());
        }
        continue;
      }
      start_states_at_zero(wanted, feeds);
      const std::string sizes = sizes_text(feeds);
      const bool counts = add_run(
          wanted, failing_as("only the original runs on " + sizes, [&] { return actual.run_for_lists(feeds); }), sizes);
      if (counts && result_.runs == 0 && result_.failure.empty() && !states_.empty()) {
        const NamedTensors other = feeder.feeds({trial.time, trial.batch, trial.is_positive, 1});
        compare_pieces({expected, unsized_, actual, states_}, feeds, other, result_);
      }
      if (counts && (++result_.runs == kEnoughRuns || feeder.makes_nothing_up())) break;
    }
    account_for_runs(feeder, first_refusal);
  }

  void account_for_runs(const Feeder& feeder, const std::string& first_refusal) {
    if (result_.outputs.empty() && !first_refusal.empty()) {
      fail("nothing was compared, because the original does not run on ",
           feeder.makes_nothing_up() ? "these" : "made-up", " inputs; ", feeder.advice(), "\n  ", first_refusal);
    }
    if (!result_.failure.empty() && is_8_bit_ && !feeder.makes_nothing_up()) {
      note("the error of 8-bit products depends on the data; judge it on real inputs, given with --input");
    }
    if (!first_refusal.empty()) note("some sizes were skipped, because the original does not run on them");
    if (result_.runs == 0) fail("nothing was compared, because the original gave no finite number; ", feeder.advice());
  }

  void start_states_at_zero(const NamedLists& last_states, NamedTensors& feeds) const {
    for (const StateReport& state : states_) {
      const auto last = last_states.find(state.output);
      if (state.has_default || last == last_states.end()) continue;
      feeds.insert_or_assign(state.input, scalar(last->second.at(0).type(), 0).broadcast(last->second[0].shape()));
    }
  }

  /// Returns whether anything was compared.
  bool add_run(const NamedLists& wanted, const NamedLists& got, const std::string& sizes) {
    bool counts = false;
    for (const ValueInfoProto& info : expected_.proto.graph().output()) {
      const auto want = wanted.find(info.name());
      if (want == wanted.end()) continue;
      OutputReport& output = output_named(info.name(), want->second.empty() ? Type::unknown : want->second[0].type());
      const auto have = got.find(info.name());
      if (have == got.end()) output.mismatch = "holds no numbers";
      if (have == got.end() || add_difference(want->second, have->second, output)) {
        compared_.insert(info.name());
        counts = true;
      }
      if (!result_.failure.empty() || output.mismatch.empty()) continue;
      result_.failure = cat("output ", quote(output.name), ' ', output.mismatch, ", on ", sizes);
      if (!std::ranges::all_of(want->second, all_finite)) {
        note("the original gives NaN or infinity on these inputs; --input gives it others");
      }
    }
    return counts;
  }

  OutputReport& output_named(const std::string& name, Type type) {
    const auto found = std::ranges::find(result_.outputs, name, &OutputReport::name);
    if (found != result_.outputs.end()) return *found;
    const double fitting = is_floating(type) ? std::max(tolerance_of(type), least_tolerance_) : 0;
    return result_.outputs.emplace_back(OutputReport{.name = name, .tolerance = options_.tolerance.value_or(fitting)});
  }

  void conclude() {
    std::set<std::string> unchecked;
    for (const Model* model : {&expected_, &actual_}) {
      for (const ValueInfoProto& output : model->proto.graph().output()) {
        if (!compared_.contains(output.name())) unchecked.insert(output.name());
      }
    }
    if (!unchecked.empty()) {
      note("not compared, since the original gave no finite number for it, or strings or maps: " +
           quote_some({unchecked.begin(), unchecked.end()}));
    }
    std::erase_if(result_.outputs, [&](const OutputReport& output) { return unchecked.contains(output.name); });
  }

  const CompareOptions& options_;
  const std::vector<StateReport>& states_;
  Model expected_;
  Model actual_;
  Survey unsized_;  // Of the original, with its own sizes.
  double least_tolerance_ = 0;
  bool is_8_bit_ = false;
  NameSet compared_;
  Verification result_;
};

}  // namespace

Verification compare_models(Model expected, Model actual, const CompareOptions& options,
                            const std::vector<StateReport>& states) {
  return Comparer(std::move(expected), std::move(actual), options, states).run();
}

}  // namespace scanify
