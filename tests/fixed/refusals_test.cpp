// Nobody may learn on the device that a result is useless.

#include <cmath>

#include "tests/support/fixed.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

std::string refusal_on(const ModelProto& model, const Recording& samples, Quantize mode = Quantize::w8a16,
                       const Options& options = {}) {
  return refusal(model, SampleFile().options_for(model, samples, mode, options));
}

TEST_CASE("samples that cannot tell the ranges are refused by the name of their file") {
  if (!has_runtime()) return;
  const ModelProto model = gru_step();
  const auto filled = [](int64_t calls, double value) {
    return scalar(Type::float32, value).broadcast({calls, 1, 1, 16});
  };
  for (const auto& [samples, cause] : std::vector<std::pair<Recording, std::string>>{
           {normal({5, 1, 1, 16}), "make 5 calls with new values"},
           {concat({normal({3, 1, 1, 16}), filled(100, 0)}, 0), "make 4 calls with new values"},
           {filled(100, 0), "are all zeros"},
           {concat({normal({40, 1, 1, 16}), filled(1, NAN)}, 0), "NaN or infinity in sample 40"},
           {concat({normal({40, 1, 1, 16}), filled(1, INFINITY)}, 0), "NaN or infinity in sample 40"}}) {
    const std::string message = refusal_on(model, samples);
    CHECK_SAYS(message, cause);
    CHECK_SAYS(message, "recording.pb");
  }
}

TEST_CASE("a few samples serve if each is a whole sequence") {
  if (!has_runtime()) return;
  const ModelProto model = checked(plain_layer("LSTM"), {.keep = {"LSTM"}, .dims = {{"T", 20}, {"N", 1}}}).model;
  const Converted result = in_fixed_integers(model, normal({4, 20, 1, 3}), Quantize::w8a16);
  CHECK(snr_on(normal({4, 20, 1, 3}), result.model, model) > 40);
}

TEST_CASE("the range of an input is never made up") {
  if (!has_runtime()) return;
  ModelProto model = gru_step();
  const SampleFile file;
  Options options = file.options_for(model, normal({20, 1, 1, 16}), Quantize::w8a16);
  options.samples[0].input.clear();  // A file with no name is for the one input that is no state.
  CHECK(checked(model, options).report.verification);
  options.samples[0].input = "X";
  options.states.clear();
  CHECK_SAYS(refusal(model, options), "and add them: --state h=h_next");

  *model.mutable_graph()->add_input() = declare("D", {Type::float32, Sizes{32, 8}});
  CHECK_SAYS(refusal_on(model, normal({20, 1, 1, 16})), "stored values of 'D'");
  in_fixed_integers(model, normal({20, 1, 1, 16}), Quantize::w8a16, {.freeze_initializers = true});
}

TEST_CASE("a node with no form in integers is named") {
  if (!has_runtime()) return;
  const std::string branch = R"(top = ReduceMax <keepdims = 0> (X) loud = Greater (top, one)
      x = If (loud) <then_branch = t () => (float[1,1,16] a) { a = Neg (X) }, else_branch = e () => (float[1,1,16] b) { b = Abs (X) }>)";
  CHECK_SAYS(refusal_on(gru_step(branch, {{"one", scalar(Type::float32, 1)}}), normal({20, 1, 1, 16})),
             "If 'x' has no form");
  CHECK_SAYS(refusal_on(gru_step("d = Cast <to = 11> (X) e = Sin (d) x = Cast <to = 1> (e)"), normal({20, 1, 1, 16})),
             "Sin 'e' has no form");
}

TEST_CASE("a float is not made of a size that the samples do not fix") {
  if (!has_runtime()) return;
  const ModelProto mean = short_model(R"((float[T,4] X) => (float Y) { sizes = Shape (X) length = Gather (sizes, {=0})
                                           count = Cast <to = 1> (length) total = ReduceSum (X, {0}) Y = Div (total, count) })");
  CHECK_SAYS(refusal_on(mean, normal({20, 9, 4})), "no fixed range; give --dim T=?");
  CHECK(in_fixed_integers(mean, normal({20, 9, 4}), Quantize::w8a16, {.dims = {{"T", 9}}}).warnings() == "");
  const ModelProto sum = short_model("(float[T,4] X) => (float Y) { Y = ReduceSum (X, {0}) }");
  CHECK_SAYS(in_fixed_integers(sum, normal({20, 9, 4}), Quantize::w8a16).warnings(), "sizes like those of the samples");
}

TEST_CASE("an output that is right only in its commonest class or in its mask does not pass") {
  if (!has_runtime()) return;
  // At eight bits the small term is lost beside the large one.
  const std::string lost =
      "large = Mul (X, hundred) wide = Transpose (large) sum = Add (X, wide) small = Sub (sum, wide) ";
  const NamedTensors constants{{"hundred", scalar(Type::float32, 300)},
                               {"one", scalar(Type::float32, 0.9)},
                               {"hidden", scalar(Type::float32, -1e9)}};
  const auto model_with = [&](const std::string& type, const std::string& nodes) {
    return short_model(fmt::format("(float[8,8] X) => ({} Y) {{ {} }}", type, nodes), constants);
  };
  CHECK_SAYS(refusal_on(model_with("bool", lost + "Y = Greater (small, one)"), normal({30, 8, 8}), Quantize::w8a8),
             "agrees in");
  CHECK_SAYS(refusal_on(model_with("float", "far = Greater (X, one) Y = Where (far, hidden, X)"), normal({30, 8, 8})),
             "under the limit");
}

TEST_CASE("a result under the limit is not written, and the values that need more bits are named") {
  if (!has_runtime()) return;
  const ModelProto model =
      gru_step("powers = Exp (X) bands = Add (powers, powers) levels = Log (bands) x = Neg (levels)");
  const Recording samples = normal({200, 1, 1, 16}, 1.2);
  CHECK_THROWS_AS(in_fixed_integers(model, samples, Quantize::w8a8), VerificationError);
  const std::string message = refusal_on(model, samples, Quantize::w8a8);
  INFO(message);
  CHECK(message.find("'powers'") < message.find("'levels'"));
  CHECK_SAYS(message, "--quantize w8a16");
  CHECK_SAYS(refusal_on(model, samples, Quantize::w8a8, {.target = "rknn"}), "which 'rknn' lacks");

  const double offered = std::stod(message.substr(message.find("--min-snr ") + 10));
  CHECK(snr_on(samples, in_fixed_integers(model, samples, Quantize::w8a8, {.min_snr = offered}).model, model) < 20);
  CHECK_SAYS(refusal_on(model, samples, Quantize::w8a8, {.min_snr = offered + 1}), "under the limit");
  CHECK(snr_on(samples, in_fixed_integers(model, samples, Quantize::w8a16).model, model) > 20);
}

TEST_CASE("a model that gives only its state is judged by that") {
  if (!has_runtime()) return;
  const ModelProto model =
      short_model("(float[8] X, float[8] h) => (float h_next) { s = Add (X, h) h_next = Sin (s) }");
  CHECK_SAYS(refusal_on(model, normal({50, 8}), Quantize::w8a8, {.min_snr = 60}), "output 'h_next' has an SNR");
}

TEST_CASE("int8 on samples is judged by its SNR with the states fed back, unless a tolerance is given") {
  if (!has_runtime()) return;
  const ModelProto model = gru_step();
  const Recording samples = normal({200, 1, 1, 16});
  const SampleFile file;
  const Converted result = checked(model, file.options_for(model, samples, Quantize::int8, {.verify = true}));
  const Verification verification = required(result.report.verification);
  CHECK(verification.min_snr_db == 20);
  CHECK(required(verification.outputs[0].snr_db) ==
        doctest::Approx(snr_on(samples, result.model, model, Optimization::all)).epsilon(1e-3));
  CHECK(result.warnings().find("made-up") == std::string::npos);
  CHECK_SAYS(refusal_on(model, samples, Quantize::int8, {.min_snr = 60}), "writes this result all the same");
  CHECK_SAYS(refusal_on(model, samples, Quantize::int8, {.verify = true, .tolerance = 1e-4}), "instead of");
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
