#include "src/verify/verify.hpp"

#include <algorithm>
#include <set>

#include "src/advice/control_inputs.hpp"
#include "src/verify/inputs/model_pair.hpp"
#include "src/verify/inputs/trials.hpp"
#include "src/verify/judge/layers.hpp"
#include "src/verify/judge/notes.hpp"
#include "src/verify/judge/outputs.hpp"
#include "src/verify/judge/snr.hpp"
#include "src/verify/run/runnable.hpp"
#include "src/verify/second_model.hpp"

namespace scanify {
namespace {

using Labels = std::set<std::string>;

/// Inputs this much larger saturate a layer, which then forgets its past and stops being chaotic.
constexpr double kLargerInputFactor = 30;

class Comparer {
 public:
  Comparer(ModelPair pair, const ConversionDetails* conversion)
      : pair_(std::move(pair)),
        conversion_(conversion),
        states_(conversion != nullptr ? conversion->states : std::vector<StateReport>()),
        original_(pair_.expected),
        arithmetic_(pair_.first, pair_.second) {}

  Verification run() {
    note(make_reference(pair_.expected, exposed_states()));
    note(make_runnable(pair_.actual));
    try {
      if (!pair_.chunks) require_same_inputs();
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
    for (const Input& input : pair_.second.inputs) {
      const bool is_fed = input.has_default || pair_.feeder.is_given(input.name) ||
                          std::ranges::count(pair_.first.inputs, input.name, &Input::name) > 0 ||
                          std::ranges::count(states_, input.name, &StateReport::input) > 0;
      if (is_fed) continue;
      fail("only the second model takes {}; give it with --input {}=FILE", quote(input.name), printable(input.name));
    }
  }

  void require_same_outputs() const {
    std::map<std::string, int> kinds;
    for (const ValueInfoProto& output : pair_.actual.proto.graph().output()) {
      kinds[output.name()] = output.type().value_case();
    }
    for (const ValueInfoProto& output : pair_.expected.proto.graph().output()) {
      const auto found = kinds.find(output.name());
      if (found == kinds.end()) fail("output {} is missing", quote(output.name()));
      if (const int kind = output.type().value_case(); kind != 0 && found->second != 0 && kind != found->second) {
        fail("output {} is another kind of value, such as a sequence for a tensor", quote(output.name()));
      }
    }
  }

  void compare() {
    const Feeder& feeder = pair_.feeder;
    const std::optional<double> tolerance = pair_.options.tolerance;
    Trials trials(pair_.expected,
                  {feeder, states_, Variations(arithmetic_, tolerance), pair_.options.progress, pair_.fed_back});
    const Run first_run = trials.first_run();
    std::vector<LayerValue> values = values_of_layers(first_run);
    const Labels labels = layers_among(values);
    std::erase_if(values, [&](const LayerValue& value) { return !labels.contains(value.layer); });
    LayerJudge layers({pair_.expected, model_with_layers(), values, judges_layers(), pair_.chunks}, trials);
    SecondModel second = run_second_model({pair_, original_, trials, layers, saved(), tolerance || !min_snr_db(),
                                           conversion_ != nullptr && conversion_->runs_as_written});
    second.session.reset();  // The two models may be large.
    trials.original().unload();

    result_.runs = trials.runs_with_finite_values();
    if (feeder.samples() != nullptr) result_.samples = feeder.samples()->count();
    note(trials.notes());
    note(second.notes);
    if (saved() != nullptr) note(notes_on_saved_samples(*saved(), pair_.chunks.has_value()));
    note(notes_on_samples(feeder, conversion_));
    if (pair_.chunks) note(pair_.chunks->notes(first_run, original_));
    judge_layers(layers, labels);
    judge_outputs(second);
    if (const std::optional<double> limit = min_snr_db()) judge_by_snr(result_, *limit, state_outputs(second));
    if (result_.outputs.empty()) {
      fail("nothing was compared, because the original gave no finite number; {}", feeder.advice());
    }
    if (result_.failure.empty() && conversion_ != nullptr) require_a_judged_layer(layers, labels, trials);
    if (pair_.chunks) result_.pieces_agree = result_.failure.empty();
    if (!pair_.fed_back.empty()) note({"the samples ran as one recording, and each model got its own states back"});
    if (conversion_ == nullptr || !conversion_->does_many_calls) note(second.feedback.notes());
    if (arithmetic_.has_8_bit_products()) {
      note(notes_on_8_bits(result_, feeder, second.outputs.least_tolerance(), conversion_));
    }
  }

  std::vector<StateReport> exposed_states() const {
    return conversion_ != nullptr && conversion_->are_states_exposed ? states_ : std::vector<StateReport>();
  }
  std::optional<double> min_snr_db() const { return conversion_ != nullptr ? conversion_->min_snr_db : std::nullopt; }
  NameSet state_outputs(const SecondModel& second) const {
    NameSet outputs = second.feedback.state_outputs();
    for (const StateReport& state : states_) outputs.insert(state.output);
    return outputs;
  }
  SavedSamples* saved() const { return conversion_ != nullptr ? conversion_->samples : nullptr; }

  void retry_with_larger_inputs() {
    if (!pair_.feeder.makes_nothing_up() && pair_.feeder.samples() == nullptr) {
      note({fmt::format("so the models were compared on inputs {} times as large", kLargerInputFactor)});
      result_ = {.notes = std::move(result_.notes)};
      pair_.feeder.amplify(kLargerInputFactor);
      compare();
    }
    if (!is_all_unjudged_) return;
    fail(
        "nothing could be judged, because the original moves as far as the limit when its input moves by a rounding; a "
        "shorter sequence or other values, given with --input, may show more");
  }

  /// Outputs that agree say nothing of a conversion if none of its layers ran, or if all were too unsteady to judge.
  void require_a_judged_layer(LayerJudge& judge, const Labels& labels, Trials& trials) {
    if (labels.empty() || pair_.chunks) return;
    if (!result_.layers.empty()) {
      is_all_unjudged_ |= judge.compare_once().unjudged_layers == labels.size();
      return;
    }
    const auto may_not_run = [&](const std::string& label) {
      return std::ranges::count(pair_.first.conditional, label) > 0;
    };
    if (!std::ranges::all_of(labels, may_not_run) || runs_any_of(labels, pair_.expected, trials)) return;
    fail("no converted layer was compared, because the inputs reach none of {}; {}{}",
         quote_some({labels.begin(), labels.end()}), pair_.feeder.advice_on_values(), advice_to_pick_a_branch());
  }

  /// The nodes that the conversion replaced or, between any two models, all of the first one's.
  Labels layers_among(const std::vector<LayerValue>& values) const {
    if (conversion_ != nullptr) return {conversion_->converted_layers.begin(), conversion_->converted_layers.end()};
    Labels labels;
    for (const LayerValue& value : values) labels.insert(value.layer);
    return labels;
  }

  std::string advice_to_pick_a_branch() const {
    const std::string flags = flags_to_pick_branches(pair_.expected, pair_.options.set);
    return flags.empty() ? "" : fmt::format("; {} picks a branch", flags);
  }

  bool judges_layers() const { return !pair_.options.tolerance && !min_snr_db() && !pair_.chunks; }
  bool compares_layers() const { return !pair_.chunks || conversion_->with_layers; }

  std::vector<LayerValue> values_of_layers(const Run& run) const {
    if (!compares_layers()) return {};
    std::vector<LayerValue> values = layer_values(original_);
    for (const StateReport& state : exposed_states()) {
      const auto last = run.wanted.find(state.output);
      if (last != run.wanted.end()) values.push_back({state.node, "", state.output, element_type(last->second)});
    }
    return values;
  }

  Model model_with_layers() const {
    std::optional<Model> with_layers = conversion_ != nullptr ? conversion_->with_layers : std::nullopt;
    if (with_layers) make_runnable(*with_layers);
    return with_layers.value_or(pair_.actual);
  }

  void judge_layers(LayerJudge& judge, Labels left) {
    if (!compares_layers()) return;
    const LayerJudge::Results& results = judge.compare_once();
    result_.layers = results.layers;
    for (OutputReport& layer : result_.layers) layer.judged = judges_layers();
    note(results.notes);
    if (pair_.chunks) {
      note({"the layers of a streamed model are measured, but not judged"});
    } else if (pair_.options.tolerance && result_.samples > 0 && !result_.layers.empty()) {
      note({"with --tolerance the layers are measured, but not judged"});
    }
    for (const OutputReport& layer : result_.layers) left.erase(layer.name);
    Labels conditional;
    const bool runs_in_a_new_loop = conversion_ != nullptr && conversion_->runs_in_a_new_loop;
    for (const std::string& label : pair_.first.conditional) {
      if (!runs_in_a_new_loop && left.erase(label) > 0) conditional.insert(label);
    }
    if (!conditional.empty()) {
      note({fmt::format("in a branch or a loop that the inputs may not have reached: {}{}",
                        quote_some({conditional.begin(), conditional.end()}), advice_to_pick_a_branch())});
    }
    note_names("compared only through the model's outputs: ", left);
  }

  void judge_outputs(const SecondModel& second) {
    const auto differing =
        std::ranges::find_if(result_.layers, [](const auto& layer) { return !layer.mismatch.empty(); });
    const bool layers_agree = differing == result_.layers.end();
    Labels unchecked;
    const Model& all_outputs = pair_.chunks ? original_ : pair_.actual;  // States are checked through the next chunk.
    for (const ValueInfoProto& output : all_outputs.proto.graph().output()) unchecked.insert(output.name());
    bool is_conclusive = true;
    is_all_unjudged_ = true;
    for (const ValueInfoProto& output : pair_.expected.proto.graph().output()) {
      const Judgement judgement = second.outputs.judgement(output.name());
      if (result_.failure.empty()) result_.failure = judgement.failure;
      if (!judgement.has_finite_values || unchecked.erase(output.name()) == 0) continue;
      result_.outputs.emplace_back(judgement.report).fed_back_snr_db = second.feedback.snr_db(output.name());
      note(judgement.notes);
      is_conclusive = is_conclusive && judgement.is_conclusive;
      is_all_unjudged_ = is_all_unjudged_ && judgement.is_all_unjudged;
    }
    note_names("not compared, since the original gave no finite number for it: ", unchecked);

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

  ModelPair pair_;
  const ConversionDetails* conversion_;
  std::vector<StateReport> states_;
  Model original_;  // This copy was not made runnable.
  Arithmetic arithmetic_;
  Verification result_;
  bool is_all_unjudged_ = false;  // Whether the models passed with no element of any output, or of any layer, judged.
};

}  // namespace

Verification compare_models(Model expected, Model actual, const CompareOptions& options,
                            const ConversionDetails* conversion) {
  return Comparer(ModelPair(std::move(expected), std::move(actual), options, conversion), conversion).run();
}

void check_chunks_of_exposed(const Model& original, Model exposed, CompareOptions options,
                             const ConversionDetails& conversion, bool is_reach_known, Verification& result) {
  const auto leave_unchecked = [&](std::string_view reason) {
    result.notes.push_back(fmt::format("feeding a sequence in chunks was not checked: {}", reason));
  };
  const std::map<std::string, int64_t> time_axes = conversion.chunking.value_or(Chunking()).axes.inputs;
  if (time_axes.empty()) {
    leave_unchecked("no axis of the inputs could be told to be time");
    return;
  }
  for (const Input& input : profile_of(original).inputs) {
    if (input.role == Role::lengths || input.role == Role::mask) {
      leave_unchecked("its rows have lengths of their own");
      return;
    }
    if (time_axes.contains(input.name) && is_known(input.fact.dim(time_axes.at(input.name)))) {
      leave_unchecked("the original takes only one length");
      return;
    }
  }

  // The sequence is made up, since it must be long enough to outlast whatever looks back.
  options.samples.clear();
  std::erase_if(options.inputs, [&](const auto& input) { return time_axes.contains(input.first); });
  const Verification chunked = compare_models(original, std::move(exposed), options, &conversion);
  if (std::ranges::any_of(chunked.outputs, [](const OutputReport& output) { return !output.mismatch.empty(); })) {
    result.pieces_agree = false;
    result.notes.push_back("fed in chunks, " + chunked.failure);
  } else if (!chunked.passed || !is_reach_known) {
    leave_unchecked(chunked.passed ? "there is no telling how far back the model looks" : chunked.failure);
  } else {
    result.pieces_agree = true;
    result.notes.emplace_back("a sequence fed in chunks gives what it gives fed whole");
  }
}

}  // namespace scanify
