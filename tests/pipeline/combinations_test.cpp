// Any model with any flags gives a right result, or a refusal that names the cause. --rand-seed=N gives other cases.

#include <algorithm>
#include <cmath>
#include <ranges>
#include <regex>

#include "onnx_rewrite/analysis/fact.hpp"
#include "onnx_rewrite/system/temporary.hpp"
#include "src/cli/arguments.hpp"
#include "tests/support/chunks.hpp"
#include "tests/support/layer_case.hpp"
#include "tests/support/recurrence.hpp"
#include "tests/support/stack.hpp"
#include "tests/support/steps.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

using Words = std::vector<std::string>;

struct Subject {
  std::string description;
  ModelProto model;
  NamedTensors feeds;
  std::string sequence = "X";  // The input that has the time axis.
  int64_t time_axis = 0;
  int64_t batch = 0;
  /// Whether it reads no later step, takes chunks of any length, and has no lengths of its own for the rows.
  bool is_streamable = false;
  /// A model that was traced at other sizes than those of the feeds. `model` then only tells what is right.
  std::optional<ModelProto> traced;

  int64_t steps() const { return feeds.at(sequence).shape()[time_axis]; }
};

Subject a_layer() {
  LayerCase layer = random_layer();
  // Rounding to 8 bits may cross the step of a ThresholdedRelu.
  while (!layer.runs_natively() ||
         std::ranges::count(layer.activations, "ThresholdedRelu", &NamedActivation::name) > 0) {
    layer = random_layer();
  }
  return {.description = layer.description(),
          .model = layer.model(),
          .feeds = layer.feeds(),
          .batch = layer.batch,
          .is_streamable =
              layer.direction == "forward" && input_of(first(layer.model(), layer.op), 4).empty() && layer.steps > 1};
}

Subject a_loop_or_scan() {
  auto cell = one_of<Recurrent>(
      {{"a = MatMul (x, W) b = Gemm (h, R, B) s = Add (a, b) h2 = Tanh (s)"},
       {"a = MatMul (x, W) b = MatMul (h, R) s = Add (a, b) t2 = Sin (s) h2 = Mul (t2, P)"},
       {R"(both = Concat <axis = 1> (x, h) s = Gemm (both, WR, B) si, sf, sg, so = Split <axis = 1> (s)
           i = Sigmoid (si) f = Sigmoid (sf) g = Tanh (sg) o = Sigmoid (so) kept = Mul (f, c) new = Mul (i, g)
           c2 = Add (kept, new) shown = Tanh (c2) h2 = Mul (o, shown))",
        4,
        {"h", "c"}}});
  cell.is_loop = chance(0.5);
  cell.is_reversed = chance(0.2);
  return {.description =
              fmt::format("{}{} of {}", cell.is_reversed ? "reversed " : "", cell.is_loop ? "Loop" : "Scan", cell.step),
          .model = cell.model(),
          .feeds = cell.feeds(),
          .batch = 3,
          .is_streamable = !cell.is_reversed};
}

Subject a_stack() {
  Stack stack;
  std::string y = stack.recurrent(stack.causal("X", 1));
  if (chance(0.2)) y = stack.any(y);
  // ONNX Runtime's optimizer gets such an original wrong.
  if (std::regex_search(stack.text, std::regex("= Pad .*\\n.* = MaxPool"))) return a_stack();
  stack.text += fmt::format("Y = Identity ({})", chance(0.2) ? stack.summary(y) : y);
  return {.description = stack.text,
          .model = along_time(stack.text, "T", stack.constants),
          .feeds = {{"X", normal({2, 4, 24})}},
          .time_axis = 2,
          .batch = 2};
}

Subject an_export() {
  Subject subject{.description = one_of<std::string>({"conv_gru", "gru", "gru_dynamo", "lstm_loop", "lstm_packed",
                                                      "lstm_projected_loop", "lstm_stacked", "rnn_relu"}),
                  .sequence = "features",
                  .batch = 2};
  REQUIRE(subject.model.ParseFromString(read_file(test_model(subject.description + ".onnx"))));
  subject.time_axis = subject.description == "gru_dynamo" ? 1 : 0;
  subject.feeds.emplace("features", normal(subject.time_axis == 1 ? Shape{2, 5, 8} : Shape{6, 2, 8}));
  subject.is_streamable = subject.description == "gru" || subject.description == "rnn_relu";
  if (subject.description == "lstm_packed") subject.feeds.emplace("lengths", int_list({4, 6}));
  return subject;
}

Subject unrolled_steps() {
  UnrolledSteps steps = chance(0.5) ? UnrolledSteps::lstm() : UnrolledSteps();
  steps.read = static_cast<UnrolledSteps::Read>(between(0, 2));
  steps.join = static_cast<UnrolledSteps::Join>(between(0, 2));
  steps.is_backward = chance(0.2);
  const auto batch = one_of<int64_t>({1, 2});
  return {.description = fmt::format("read {}, join {}, backward {}, batch {}: {}", fmt::underlying(steps.read),
                                     fmt::underlying(steps.join), steps.is_backward, batch, steps.step),
          .model = steps.model(6, batch),
          .feeds = {{"X", normal({batch, 6, 3})}},
          .time_axis = 1,
          .batch = batch,
          .is_streamable = !steps.is_backward,
          .traced = steps.model(one_of<int64_t>({6, 11}), 1)};
}

Words random_flags(const Subject& subject, const std::filesystem::path& folder) {
  Words words;
  const auto maybe = [&](double probability, const std::string& flag, const Words& values = {}) {
    if (!chance(probability)) return false;
    words.push_back(values.empty() ? flag : flag + "=" + one_of(values));
    return true;
  };
  const std::map<std::string, std::string> built_in = targets();
  const auto target_names = std::views::keys(built_in);
  maybe(0.5, "--to", {"scan", "loop", "unroll", "native"});
  maybe(0.4, "--target", {target_names.begin(), target_names.end()});
  maybe(0.3, "--opset", {"9", "10", "11", "12", "13", "17", "18", "21"});
  maybe(0.2, "--simplify");
  maybe(0.1, "--float");
  maybe(0.4, "--loops");
  maybe(subject.traced ? 0.7 : 0.2, "--roll");
  maybe(0.15, "--keep", {"GRU", "LSTM", "RNN,Scan", "Loop"});
  maybe(0.1, "--freeze-initializers");
  maybe(0.15, "--expose-state");
  const bool quantizes = maybe(0.25, "--quantize", {"int8"});
  const bool streams = maybe(0.3, "--stream", {fmt::format("{}={}", subject.sequence, subject.time_axis)});
  const bool verifies = maybe(0.3, "--verify");
  if (verifies && quantizes) words.emplace_back("--tolerance=0.5");  // Made-up inputs may show more of its error.
  if (chance(verifies || quantizes ? 0.4 : 0.02)) {
    words.push_back("--samples=" + write_samples(folder, {subject.feeds, subject.feeds}).path.string());
  }

  Shape shape = subject.feeds.at(subject.sequence).shape();
  if (streams && subject.steps() % 6 == 0) shape[subject.time_axis] = one_of<int64_t>({1, 2, 6});
  if (subject.traced) {
    maybe(1, "--shape",
          {fmt::format("X={},{},3", chance(0.5) ? "N" : std::to_string(shape[0]),
                       chance(0.5) ? "T" : std::to_string(shape[1]))});
  } else if (!maybe(0.3, "--shape", {fmt::format("{}={}", subject.sequence, fmt::join(shape, ","))})) {
    maybe(0.5, "--dim", {fmt::format("T={}", shape[subject.time_axis])});
  }
  for (const auto& [name, tensor] : subject.feeds) {
    if (name != subject.sequence) maybe(0.2, "--set", {fmt::format("{}={}", name, fmt::join(to_reals(tensor), ","))});
  }
  return words;
}

/// What the result gives, when it is fed as its report says.
NamedTensors outputs_of(const Converted& result, const Subject& subject, const Options& options) {
  NamedTensors feeds = subject.feeds;
  std::erase_if(feeds, [&](const auto& feed) { return options.set.contains(feed.first); });
  if (result.report.stream) {
    const auto input = std::ranges::find(result.model.graph().input(), subject.sequence, &ValueInfoProto::name);
    const Size chunk = declared_fact(*input).dim(subject.time_axis);
    const int64_t multiple = result.report.stream->multiple;
    return in_chunks(result, feeds, is_known(chunk) ? Ints{chunk.number()} : Ints{multiple, 2 * multiple},
                     subject.batch);
  }
  feeds.merge(zero_states(result, subject.batch));
  for (const StateReport& state : result.report.states) {
    if (state.has_default) feeds.erase(state.input);
  }
  return run(result.model, feeds);
}

bool has_softplus(const Subject& subject) { return subject.description.find("Softplus") != std::string::npos; }

/// ONNX Runtime's Softplus may overflow in a layer. It also gives zeros for a row of no steps, which keeps an exposed
/// state.
bool is_no_reference(const NamedTensors& outputs, const Subject& subject, const Options& options) {
  const auto overflows = [](const auto& output) {
    return !std::ranges::all_of(to_reals(output.second), [](double number) { return std::isfinite(number); });
  };
  const auto lengths = subject.feeds.find("lengths");
  const bool has_an_empty_row = lengths != subject.feeds.end() && std::ranges::count(to_ints(lengths->second), 0) > 0;
  return (has_softplus(subject) && std::ranges::any_of(outputs, overflows)) ||
         (has_an_empty_row && options.expose_state);
}

void check_result(const Converted& result, const Subject& subject, const Options& options) {
  const bool is_8_bit = std::ranges::any_of(result.report.nodes, &NodeReport::quantized);
  const NamedTensors actual = outputs_of(result, subject, options);
  const NamedTensors expected = tensors_in(run_lists(subject.model, subject.feeds, Optimization::none));
  if (!is_no_reference(expected, subject, options)) check_close(actual, expected, is_8_bit ? 0.1 : 1e-4);
  if (options.opset && opset_of(result.model) != *options.opset) {
    CHECK_SAYS(result.warnings(), fmt::format("the result has opset {}", opset_of(result.model)));
  }
  CHECK(result.report.stream.has_value() == !options.stream.empty());
}

void check_names_a_cause(const std::string& message) {
  CHECK_FALSE(message.starts_with("this is a fault"));
  CHECK(std::regex_search(message, std::regex("--[a-z]+|'.+'")));  // A flag, or a name of the model.
}

/// If the target cannot run all of the result, the flag that the refusal offers must give it all the same.
Converted converted_for_any_target(const ModelProto& model, Options options) {
  try {
    return checked(model, options);
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("--allow-unsupported") == std::string_view::npos) throw;
    CHECK(options.target.value_or("onnxruntime") != "onnxruntime");
    options.allow_unsupported = true;
    return checked(model, options);
  }
}

/// The refusals that these flags may meet on this model, each as a part of its message. Any other command must convert.
Words possible_refusals(const Subject& subject, const Options& options) {
  Words refusals;
  const auto allow_if = [&](bool holds, const Words& texts) {
    if (holds) refusals.insert(refusals.end(), texts.begin(), texts.end());
  };
  const auto input = std::ranges::find(subject.model.graph().input(), subject.sequence, &ValueInfoProto::name);
  const auto& time = input->type().tensor_type().shape().dim(static_cast<int>(subject.time_axis));
  const bool streams = !options.stream.empty();
  const auto shape = options.shapes.find(subject.sequence);
  const bool has_a_length = shape != options.shapes.end()
                                ? std::holds_alternative<int64_t>(shape->second[subject.time_axis])
                                : !options.dims.empty() || (time.has_dim_value() && !streams);
  const bool has_a_small_runtime = options.target && options.target != "onnxruntime";

  allow_if(streams && options.expose_state, {"leave out --expose-state"});
  allow_if(!options.dims.empty() && time.dim_param() != "T", {"no input dimension 'T'"});
  allow_if(has_a_small_runtime && options.quantize != Quantize::none, {"cannot run 8-bit weights"});
  allow_if(options.opset < opset_of(subject.model) && options.opset < 13 && options.opset, {"cannot lower"});
  allow_if(has_a_small_runtime, {"cannot lower"});
  allow_if(!has_a_length && (options.to == Form::unroll || has_a_small_runtime), {"unrolling needs its length"});
  allow_if(streams && !subject.is_streamable, {"cannot stream", "a chunk cannot have", "nothing to cut"});
  allow_if(streams && subject.traced && !options.samples.empty(), {"but input 'X' is"});  // It takes one length.
  allow_if(streams && std::ranges::count(options.keep, "Loop") > 0, {"it cannot become a Scan, because --keep"});
  allow_if(options.expose_state && !subject.is_streamable, {"there is no state to expose", "chunks would not give"});
  allow_if(options.expose_state.has_value(), {"is already fed", "it is a Loop: --", "steps need --roll"});
  return refusals;
}

TEST_CASE("any flags on any model give a right result, or one of the refusals that they may meet") {
  if (!has_runtime()) return;
  const int rounds = cases(500);
  int converted = 0;
  for (int round = 0; round < rounds; ++round) {
    const Subject subject = one_of<Subject (*)()>({a_layer, a_loop_or_scan, a_stack, an_export, unrolled_steps})();
    const TemporaryFolder folder;
    Words words = random_flags(subject, folder.path());
    INFO(fmt::format("round {}: {}\n{}", round, fmt::join(words, " "), subject.description));
    words.insert(words.begin(), {"in.onnx", "out.onnx"});
    Options options;
    try {
      options = parse_arguments(words).options;
      check_result(converted_for_any_target(subject.traced.value_or(subject.model), options), subject, options);
      ++converted;
    } catch (const VerificationError& error) {
      const std::string message = error.what();
      const bool has_overflowed = has_softplus(subject) && std::regex_search(message, std::regex("instead of -?inf"));
      CHECK_MESSAGE(has_overflowed, message);
    } catch (const Error& error) {
      const std::string message = error.what();
      INFO(message);
      check_names_a_cause(message);
      CHECK(std::ranges::any_of(possible_refusals(subject, options),
                                [&](const std::string& text) { return message.find(text) != std::string::npos; }));
    } catch (const UsageError& error) {
      CHECK_SAYS(std::string(error.what()), "--samples needs --verify or --quantize");
      CHECK_FALSE((std::ranges::count(words, "--verify") > 0 || std::ranges::count(words, "--quantize=int8") > 0));
    } catch (const InputError& error) {
      FAIL_CHECK("ONNX Runtime does not run the result: ", std::string(error.what()));
    }
  }
  CHECK(converted > rounds / 2);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
