#include "src/verify/verify.hpp"

#include <algorithm>
#include <set>

#include "onnx_rewrite/passes/settings.hpp"
#include "onnx_rewrite/passes/signature.hpp"
#include "src/verify/layers.hpp"
#include "src/verify/outputs.hpp"
#include "src/verify/pieces.hpp"
#include "src/verify/runnable.hpp"
#include "src/verify/trials.hpp"

namespace scanify {
namespace {

using Labels = std::set<std::string>;

/// Inputs this much larger saturate a layer, which then forgets its past and stops being chaotic.
constexpr double kLargerInputFactor = 30;

/// An input that --set names stays one, with that value as its default, so that the runtime folds nothing for it.
Model with_settings(Model model, const CompareOptions& options, bool must_have_them) {
  std::map<std::string, std::string> settings = options.set;
  GraphProto inputs;
  *inputs.mutable_input() = model.proto.graph().input();
  const auto is_absent = [&](const auto& setting) {
    return std::ranges::count(inputs.input(), setting.first, &ValueInfoProto::name) == 0;
  };
  if (!must_have_them) std::erase_if(settings, is_absent);
  if (settings.empty()) return model;
  raise_to_ir_4(model.proto);
  const FixedInputs fixed = must_have_them ? fix_inputs(inputs, options.dims, options.shapes, settings)
                                           : fix_inputs(inputs, {}, {}, settings);
  for (const auto& [name, value] : fixed.values) set_default(model, name, value);
  return model;
}

/// The sizes only choose the inputs: the original runs as it is.
ModelProfile sized_profile(Model model, const CompareOptions& options) {
  fix_inputs(*model.proto.mutable_graph(), options.dims, options.shapes, options.set);
  return profile_of(std::move(model));
}

class Comparer {
 public:
  Comparer(Model expected, Model actual, const CompareOptions& options, const ConversionDetails* conversion,
           const PieceFeeder* pieces)
      : options_(options),
        conversion_(conversion),
        pieces_(pieces),
        states_(conversion != nullptr && pieces == nullptr ? conversion->report.states : std::vector<StateReport>()),
        original_(expected),
        expected_(std::move(expected)),
        actual_(std::move(actual)),
        first_(sized_profile(expected_, options)),
        second_(pieces != nullptr ? pieces->for_any_length(profile_of(actual_)) : profile_of(actual_)),
        feeder_(first_, second_, options.inputs),
        arithmetic_(first_, second_) {
    if (pieces != nullptr) pieces->choose_lengths(feeder_);
  }

  Verification run() {
    note(make_reference(expected_, states_));
    note(make_runnable(actual_));
    try {
      if (pieces_ == nullptr) require_same_inputs();
      require_same_outputs();
      compare();
      if (is_all_unjudged_) retry_with_larger_inputs();
    } catch (const InputError& error) {
      result_.failure = error.what();
    }
    result_.passed = result_.failure.empty();
    return std::move(result_);
  }

 private:
  void note(const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      if (std::ranges::count(result_.notes, text) == 0) result_.notes.push_back(text);
    }
  }

  void note_names(const std::string& text, const Labels& names) {
    if (!names.empty()) note({text + quote_some({names.begin(), names.end()})});
  }

  void require_same_inputs() const {
    for (const Input& input : second_.inputs) {
      const bool is_fed = input.has_default || options_.inputs.contains(input.name) ||
                          std::ranges::count(first_.inputs, input.name, &Input::name) > 0 ||
                          std::ranges::count(states_, input.name, &StateReport::input) > 0;
      if (is_fed) continue;
      fail("only the second model takes {}; give it with --input {}=FILE", quote(input.name), printable(input.name));
    }
  }

  void require_same_outputs() const {
    std::map<std::string, int> kinds;
    for (const ValueInfoProto& output : actual_.proto.graph().output()) {
      kinds[output.name()] = output.type().value_case();
    }
    for (const ValueInfoProto& output : expected_.proto.graph().output()) {
      const auto found = kinds.find(output.name());
      if (found == kinds.end()) fail("output {} is missing", quote(output.name()));
      if (const int kind = output.type().value_case(); kind != 0 && found->second != 0 && kind != found->second) {
        fail("output {} is another kind of value, such as a sequence for a tensor", quote(output.name()));
      }
    }
  }

  void compare() {
    Trials trials = run_trials({original_, expected_, actual_, pieces_}, feeder_, states_);
    note(trials.notes);
    result_.runs = trials.runs_with_finite_values;
    keep_samples(trials);
    if (states_.empty()) trials.actual.reset();  // It may be large.
    if (pieces_ != nullptr) {
      note(pieces_->notes(trials.runs.front(), original_));
    } else {
      judge_layers(trials);
    }
    OutputJudge judge(trials.runs, *trials.expected, arithmetic_, options_.tolerance);
    judge_outputs(judge);
    if (result_.outputs.empty()) {
      fail("nothing was compared, because the original gave no finite number; {}", feeder_.advice());
    }
    if (pieces_ != nullptr) result_.pieces_agree = result_.failure.empty();
    if (result_.failure.empty() && !states_.empty()) judge_pieces(trials);
    if (!result_.failure.empty() && arithmetic_.has_8_bit_products() && !feeder_.makes_nothing_up()) {
      note({"the error of 8-bit products depends on the data; judge it on real inputs, given with --input"});
    }
  }

  void keep_samples(const Trials& trials) {
    if (conversion_ == nullptr || conversion_->samples == nullptr) return;
    std::vector<Sample>& samples = *conversion_->samples;
    samples.clear();
    for (int at = 0; at < trials.runs_with_finite_values; ++at) {
      const Run& run = trials.runs[at];
      samples.push_back(sample_of(pieces_ != nullptr ? pieces_->first_call(run) : run, actual_.proto.graph()));
    }
    if (pieces_ != nullptr) {
      note({"each sample is one call from the start, and ends before the first output that the original cannot give"});
    } else if (!samples.empty() && std::ssize(samples[0].outputs) < actual_.proto.graph().output_size()) {
      note({"the samples end before the first output that is no tensor of numbers"});
    }
  }

  void retry_with_larger_inputs() {
    if (!feeder_.makes_nothing_up()) {
      note({fmt::format("so the models were compared on inputs {} times as large", kLargerInputFactor)});
      result_ = {.notes = std::move(result_.notes)};
      feeder_.amplify(kLargerInputFactor);
      compare();
    }
    if (!is_all_unjudged_) return;
    const std::string text =
        "no output could be judged, because the original is too unsteady; a shorter sequence or other values, given "
        "with --input, may show more";
    // A conversion is proved rule by rule, so it may pass unjudged. Two arbitrary models may not.
    if (conversion_ == nullptr) fail("{}", text);
    note({text});
  }

  /// The nodes that the conversion replaced or, between any two models, all of the first one's.
  Labels layers_among(const std::vector<LayerValue>& values) const {
    Labels labels;
    if (conversion_ == nullptr) {
      for (const LayerValue& value : values) labels.insert(value.layer);
      return labels;
    }
    for (const NodeReport& node : conversion_->report.nodes) {
      if (node.outcome == Outcome::scan || node.outcome == Outcome::unrolled || node.outcome == Outcome::loop ||
          !node.native_op.empty()) {
        labels.insert(node.name);
      }
    }
    return labels;
  }

  void judge_layers(Trials& trials) {
    std::vector<LayerValue> values = layer_values(original_);
    const NamedLists& outputs = trials.runs.front().wanted;
    for (const StateReport& state : states_) {
      const auto last = outputs.find(state.output);
      if (last != outputs.end()) values.push_back({state.node, "", state.output, element_type(last->second)});
    }
    Labels left = layers_among(values);
    std::erase_if(values, [&](const LayerValue& value) { return !left.contains(value.layer); });
    std::optional<Model> with_layers = conversion_ != nullptr ? conversion_->with_layers : std::nullopt;
    if (with_layers) make_runnable(*with_layers);
    compare_layers(
        {expected_, with_layers.value_or(actual_), values, trials.optimization, arithmetic_, !options_.tolerance},
        trials.runs, result_);

    for (const OutputReport& layer : result_.layers) left.erase(layer.name);
    Labels conditional;
    for (const std::string& label : first_.conditional) {
      if (left.erase(label) > 0) conditional.insert(label);
    }
    note_names("in a branch or a loop that the inputs may not have reached: ", conditional);
    note_names("compared only through the model's outputs: ", left);
  }

  void judge_outputs(OutputJudge& judge) {
    const auto differing =
        std::ranges::find_if(result_.layers, [](const auto& layer) { return !layer.mismatch.empty(); });
    const bool layers_agree = differing == result_.layers.end();
    Labels unchecked;
    const Model& all_outputs = pieces_ != nullptr ? original_ : actual_;  // States are checked through the next piece.
    for (const ValueInfoProto& output : all_outputs.proto.graph().output()) unchecked.insert(output.name());
    bool is_conclusive = true;
    is_all_unjudged_ = true;
    for (const ValueInfoProto& output : expected_.proto.graph().output()) {
      const Judgement judgement = judge.judge(output.name(), layers_agree);
      if (!judgement.has_finite_values || unchecked.erase(output.name()) == 0) continue;
      result_.outputs.push_back(judgement.report);
      note(judgement.notes);
      if (result_.failure.empty()) result_.failure = judgement.failure;
      is_conclusive = is_conclusive && judgement.is_conclusive;
      is_all_unjudged_ = is_all_unjudged_ && judgement.is_all_unjudged;
    }
    note_names("not compared, since the original gave no finite number for it, or strings or maps: ", unchecked);

    if (layers_agree || !result_.failure.empty()) return;
    // Two models of different origin may compute the same outputs from different values of one name.
    const std::string text = fmt::format("layer {} {}", quote(differing->name), differing->mismatch);
    if (conversion_ == nullptr && is_conclusive) {
      note({text + ", which the outputs do not show"});
    } else {
      result_.failure = text;
      is_all_unjudged_ = false;
    }
  }

  void judge_pieces(Trials& trials) {
    Arithmetic arithmetic = arithmetic_;
    if (std::optional<Model> exact = conversion_->unquantized) {
      arithmetic = Arithmetic(first_, profile_of(*exact));
      make_runnable(*exact);
      trials.actual = std::make_unique<Session>(*exact, trials.optimization);
    }
    const OutputJudge judge(trials.runs, *trials.expected, arithmetic, options_.tolerance);
    Streaming models{original_,
                     *trials.expected,
                     *trials.actual,
                     states_,
                     {},
                     options_.tolerance ? 0 : arithmetic.nudge(),
                     arithmetic.has_8_bit_products()};
    for (const OutputReport& output : result_.outputs) models.allowances[output.name] = judge.allowance(output.name);
    const Run& run = trials.runs.front();
    const auto feeds_of = [&](int64_t number) {
      return number == 0 ? run.feeds : feeder_.feeds({run.trial.time, run.trial.batch, run.trial.is_positive, number});
    };
    compare_pieces(models, feeds_of, result_);
  }

  const CompareOptions& options_;
  const ConversionDetails* conversion_;
  const PieceFeeder* pieces_;        // Null unless the second model is streamed.
  std::vector<StateReport> states_;  // Of --expose-state.
  Model original_;
  Model expected_;  // The original and the second model, made runnable.
  Model actual_;
  ModelProfile first_;
  ModelProfile second_;
  Feeder feeder_;
  Arithmetic arithmetic_;
  Verification result_;
  bool is_all_unjudged_ = false;  // Whether the models passed with no element of any output judged.
};

}  // namespace

Verification compare_models(Model expected, Model actual, const CompareOptions& options,
                            const ConversionDetails* conversion) {
  std::optional<PieceFeeder> pieces;
  if (conversion != nullptr && conversion->report.stream) pieces.emplace(conversion->report, actual, conversion->reach);
  const CompareOptions whole = pieces ? pieces->for_the_original(options, expected) : options;
  return Comparer(with_settings(std::move(expected), whole, true), with_settings(std::move(actual), whole, false),
                  whole, conversion, pieces ? &*pieces : nullptr)
      .run();
}

}  // namespace scanify
