// What a model keeps in fixed integers, on another recording than the one that calibrated it.

#include <algorithm>
#include <cmath>

#include "tests/support/fixed.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

/// Gives each element as a function of its call and of a random number from the standard normal distribution.
Recording recording_of(const Shape& shape, const std::function<double(int64_t call, double random)>& element) {
  std::vector<double> values = to_reals(normal(shape, 1));
  const int64_t width = std::ssize(values) / shape[0];
  for (int64_t at = 0; at < std::ssize(values); ++at) values[at] = element(at / width, values[at]);
  return real_tensor(Type::float32, values, shape);
}

TEST_CASE("a step keeps its signal with the state fed back, and the report has that figure") {
  if (!has_runtime()) return;
  const ModelProto model = gru_step();
  const Recording samples = normal({200, 1, 1, 16});
  const Recording other = normal({200, 1, 1, 16});
  for (const auto& [mode, least_db] : {std::pair(Quantize::w8a8, 29), std::pair(Quantize::w8a16, 43)}) {
    const Converted result = in_fixed_integers(model, samples, mode);
    CHECK(snr_on(other, result.model, model) > least_db);
    CHECK(snr_on(other, result.model, model, Optimization::all) > least_db);
    const Verification verification = required(result.report.verification);
    CHECK(required(verification.outputs[0].snr_db) ==
          doctest::Approx(snr_on(samples, result.model, model)).epsilon(1e-3));
    CHECK(verification.outputs[0].judged);
    CHECK_FALSE(verification.outputs[1].judged);
  }
}

TEST_CASE("sixteen bits have room for a recording that is three times as loud") {
  if (!has_runtime()) return;
  const ModelProto model = gru_step();
  const Converted result = in_fixed_integers(model, normal({100, 1, 1, 16}), Quantize::w8a16);
  CHECK(snr_on(normal({100, 1, 1, 16}, 1.5), result.model, model) > 40);
}

TEST_CASE("the quiet parts of a magnitude and of a norm survive, and silence stays silent") {
  if (!has_runtime()) return;
  for (const std::string nodes :
       {"a, b = Split <axis = 1> (X) aa = Mul (a, a) bb = Mul (b, b) s = Add (aa, bb) Y = Sqrt (s)",
        "xx = Mul (X, X) s = ReduceMean <axes = [1]> (xx) t = Add (s, tiny) r = Sqrt (t) Y = Div (X, r)"}) {
    CAPTURE(nodes);
    const ModelProto model = short_model(fmt::format("(float[1,16] X) => (float Y) {{ {} }}", nodes),
                                         {{"tiny", scalar(Type::float32, 1e-12)}});
    const Converted result = in_fixed_integers(model, normal({50, 1, 16}, 1), Quantize::w8a16);
    CHECK(snr_on(normal({50, 1, 16}, 0.01), result.model, model) > 30);
    CHECK(all_zero(played(result.model, scalar(Type::float32, 0).broadcast({1, 1, 16}))));
  }
}

/// The first unit never forgets, and adds about a half of the sign of X[0] to its cell at each step.
ModelProto counting_lstm() {
  constexpr int64_t kHidden = 8;
  NamedTensors constants = weights("LSTM", 4, kHidden);
  std::vector<double> w = to_reals(constants.at("W"));
  std::vector<double> r = to_reals(constants.at("R"));
  std::vector<double> b = to_reals(constants.at("B"));
  for (int64_t gate = 0; gate < 4; ++gate) {
    std::fill_n(w.begin() + (gate * kHidden * 4), 4, 0);
    std::fill_n(r.begin() + (gate * kHidden * kHidden), kHidden, 0);
  }
  b[2 * kHidden] = 30;
  b[3 * kHidden] = b[7 * kHidden] = 0;
  w[3 * kHidden * 4] = 3;
  for (const auto& [name, values] : {std::pair("W", w), std::pair("R", r), std::pair("B", b)}) {
    constants.at(name) = real_tensor(Type::float32, values, constants.at(name).shape());
  }
  return model_of(
      R"(g (float[1,1,4] X, float[1,1,8] h, float[1,1,8] c) => (float[1,1,1,8] Y, float[1,1,8] h_next, float[1,1,8] c_next) {
                       Y, h_next, c_next = LSTM <hidden_size = 8> (X, W, R, B, _, h, c) })",
      constants);
}

std::string approximations_of(const Converted& result) {
  return fmt::to_string(fmt::join(result.report.approximations, "\n"));
}

TEST_CASE("a cell that counts up for ever is clipped, and serves a much longer recording") {
  if (!has_runtime()) return;
  const ModelProto model = counting_lstm();
  const auto rising = [](int64_t /*call*/, double random) { return 1 + (random / 2); };
  const Converted result = in_fixed_integers(model, recording_of({300, 1, 1, 4}, rising), Quantize::w8a8);
  CHECK_SAYS(approximations_of(result), "clipped at 4;");
  CHECK(result.warnings() == "");
  CHECK(snr_on(recording_of({1500, 1, 1, 4}, rising), result.model, model) > 25);
}

TEST_CASE("a cell that also counts down again gets the range that it needs") {
  if (!has_runtime()) return;
  const ModelProto model = counting_lstm();
  const auto up_and_down = [](int64_t call, double random) { return (call % 160 < 80 ? 1 : -1) + (random / 4); };
  const Converted result = in_fixed_integers(model, recording_of({320, 1, 1, 4}, up_and_down), Quantize::w8a16);
  CHECK(snr_on(recording_of({320, 1, 1, 4}, up_and_down), result.model, model) > 30);
}

TEST_CASE("a running total is said to outgrow its range") {
  if (!has_runtime()) return;
  const ModelProto model = short_model(R"((float[4] X, float[4] total) => (float Y, float total_next) {
                                            size = Abs (X) total_next = Add (total, size) Y = Neg (total_next) })");
  CHECK_SAYS(in_fixed_integers(model, normal({64, 4}), Quantize::w8a16).warnings(), "'total_next' still grows");
}

TEST_CASE("a bias that would overflow at the scale of its weights keeps its value") {
  if (!has_runtime()) return;
  const Tensor matrix =
      concat({normal({16, 2}), normal({16, 2}, 1e-8), scalar(Type::float32, 0).broadcast({16, 2})}, 1);
  const ModelProto model =
      short_model("(float[1,16] X) => (float Y) { Y = Gemm (X, M, bias) }", {{"M", matrix}, {"bias", normal({6}, 3)}});
  CHECK(snr_on(normal({50, 1, 16}), in_fixed_integers(model, normal({50, 1, 16}), Quantize::w8a16).model, model) > 45);
}

TEST_CASE("the weights of each kind of product are rounded for what they multiply") {
  if (!has_runtime()) return;
  // All elements of a sample move together, so one weight can make up for the rounding of another.
  const auto alike = [](int64_t call, double random) {
    return std::sin(static_cast<double>(call * call)) + (random / 20);
  };
  const auto unlike = [](int64_t /*call*/, double random) { return random; };
  for (const auto& [node, shape] :
       std::vector<std::pair<std::string, Shape>>{{"MatMul (X, M)", {12, 6}},
                                                  {"Conv (X, M, bias)", {6, 12, 3}},
                                                  {"Conv <group = 2, dilations = [2]> (X, M, bias)", {6, 6, 3}},
                                                  {"ConvTranspose <pads = [2, 2]> (X, M, bias)", {12, 6, 3}},
                                                  {"ConvTranspose <group = 3, pads = [2, 2]> (X, M, bias)", {12, 2, 3}},
                                                  {"ConvTranspose <group = 12, pads = [8, 8]> (X, M)", {12, 1, 9}}}) {
    const std::string text = fmt::format("(float[1,12,12] X) => (float Y) {{ Y = {} }}", node);
    INFO(text);
    const ModelProto model = short_model(text, {{"M", normal(shape)}, {"bias", normal({6})}});
    const Recording other = recording_of({30, 1, 12, 12}, alike);
    const auto calibrated_on = [&](const auto& kind) {
      return snr_on(other, in_fixed_integers(model, recording_of({60, 1, 12, 12}, kind), Quantize::w8a16).model, model);
    };
    const double plain_db = calibrated_on(unlike);
    CHECK(plain_db > 38);
    CHECK(calibrated_on(alike) > plain_db + 2);
  }
}

TEST_CASE("a mask takes no range from what it lets through, also if it hides nothing in the samples") {
  if (!has_runtime()) return;
  // The model hides the places where X is above 3.
  const Recording samples = normal({50, 2, 6});
  const Recording masked =
      recording_of({50, 2, 6}, [](int64_t /*call*/, double random) { return random > 1.2 ? 3.5 : random / 2; });
  const std::string flags = "far = Greater (X, three) flags = Cast <to = 1> (far) x = Mul (X, half) ";
  for (const double hidden : {-1e4, -1e9, -static_cast<double>(INFINITY)}) {
    for (const std::string nodes : {"s = Add (x, slopes) Y = Softmax (s)", "s = Where (far, hidden, x) Y = Softmax (s)",
                                    "m = Where (far, hidden, zero) s = Add (x, m) t = Mul (s, half) Y = Softmax (t)",
                                    "m = Mul (flags, large) s = Sub (x, m) Y = Softmax (s)",
                                    "s = Where (far, hidden, x) Y = ReduceMax <axes = [1]> (s)"}) {
      const ModelProto model =
          short_model(fmt::format("(float[2,6] X) => (float Y) {{ {} }}", flags + nodes),
                      {{"slopes", real_tensor(Type::float32, {0, -0.5, hidden, -1, hidden, -2}, {6})},
                       {"zero", scalar(Type::float32, 0)},
                       {"half", scalar(Type::float32, 0.5)},
                       {"three", scalar(Type::float32, 3)},
                       {"large", scalar(Type::float32, std::min(-hidden, 1e38))},
                       {"hidden", scalar(Type::float32, hidden)}});
      INFO(fmt::format("{} with {}", nodes, hidden));
      CHECK(snr_on(masked, in_fixed_integers(model, samples, Quantize::w8a16).model, model) > 50);
      CHECK(snr_on(masked, in_fixed_integers(model, masked, Quantize::w8a8).model, model, Optimization::all) > 26);
    }
  }
}

TEST_CASE("a loud signal is not taken for a mask") {
  if (!has_runtime()) return;
  const ModelProto model =
      short_model("(float[2,6] X) => (float Y) { s = Max (X, least) Y = ReduceMax <axes = [1]> (s) }",
                  {{"least", scalar(Type::float32, -32768)}});
  CHECK(snr_on(normal({50, 2, 6}, 2e4), in_fixed_integers(model, normal({50, 2, 6}, 2e4), Quantize::w8a16).model,
               model) > 60);
}

TEST_CASE("a norm that multiplies by a reciprocal serves a quieter recording") {
  if (!has_runtime()) return;
  const ModelProto model =
      short_model(R"((float[1,16] X) => (float Y) { xx = Mul (X, X) s = ReduceMean <axes = [1]> (xx)
                                            r = Sqrt (s) k = Reciprocal (r) Y = Mul (X, k) })");
  CHECK(snr_on(normal({50, 1, 16}, 0.02), in_fixed_integers(model, normal({50, 1, 16}), Quantize::w8a16).model, model) >
        35);
}

TEST_CASE("a value that marks padding is still found") {
  if (!has_runtime()) return;
  const ModelProto model =
      short_model("(float[8] X) => (float Y) { is_padding = Equal (X, mark) Y = Where (is_padding, zero, X) }",
                  {{"mark", scalar(Type::float32, -2.7)}, {"zero", scalar(Type::float32, 0)}});
  const auto padded = [](int64_t call, double random) { return call % 3 == 0 ? -2.7 : random / 2; };
  CHECK(snr_on(recording_of({50, 8}, padded),
               in_fixed_integers(model, recording_of({50, 8}, padded), Quantize::w8a16).model, model) > 50);
}

TEST_CASE("tokens that come as floats are not rounded, and may be larger than any in the samples") {
  if (!has_runtime()) return;
  const ModelProto model = short_model(
      "(float[3] X) => (float Y) { i = Cast <to = 7> (X) rows = Gather (table, i) is_word = Greater (X, zero) keeps = "
      "Unsqueeze (is_word, {1}) Y = Where (keeps, rows, zero) }",
      {{"table", normal({1000, 4})}, {"zero", scalar(Type::float32, 0)}});
  const auto tokens_below = [](double bound) {
    return recording_of(
        {20, 3}, [=](int64_t /*call*/, double random) { return std::fmod(std::floor(std::abs(random) * 1e6), bound); });
  };
  const Converted result = checked(model, SampleFile().options_for(model, tokens_below(300), Quantize::w8a8));
  CHECK(snr_on(tokens_below(1000), result.model, model) > 35);
}

TEST_CASE("a model in float16 keeps its types at the edges") {
  if (!has_runtime()) return;
  const ModelProto model = short_model(R"((float16[1,8] X, float16[1,8] h) => (float16 Y, float16 h_next) {
                                            p = MatMul (h, M) s = Add (X, p) h_next = Tanh (s) Y = Mul (h_next, X) })",
                                       {{"M", normal({8, 8}, 0.3, Type::float16)}});
  const Converted result = checked(model, SampleFile().options_for(model, normal({50, 1, 8}), Quantize::w8a16));
  CHECK(snr_on(normal({50, 1, 8}, 0.5, Type::float16), result.model, model) > 40);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
