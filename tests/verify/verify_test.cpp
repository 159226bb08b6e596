#include "onnx_rewrite/system/temporary.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

ModelProto computing(const std::string& nodes, const std::string& output = "float[T,N] Y") {
  return model_of("g (float[T,N] X) => (" + output + ") {" + nodes + "}",
                  {{"nudge", scalar(Type::float32, 0.01)}, {"zero", scalar(Type::float32, 0)}});
}

TEST_CASE("a mismatch names the output and the place") {
  if (!has_runtime()) return;
  const ModelProto model = computing("Y = Tanh (X)");
  const ModelProto nudged = computing("t = Tanh (X) Y = Add (t, nudge)");
  const Verification found = compared(model, nudged);
  CHECK_FALSE(found.passed);
  CHECK_SAYS(found.failure, "output 'Y' is ");
  CHECK_SAYS(found.failure, " at [");
  CHECK(found.outputs.at(0).max_absolute == doctest::Approx(0.01).epsilon(1e-4));
  CHECK(compared(model, nudged, {.tolerance = 0.02}).passed);
  CHECK(compared(model, model, {.tolerance = 0}).passed);
  CHECK_SAYS(compared(model, computing("Y = Transpose (X)", "float[N,T] Y")).failure, "has the shape");
  CHECK_SAYS(compared(model, computing("Y = Cast <to = 11> (X)", "double[T,N] Y")).failure,
             "is float64 instead of float32");
  CHECK_SAYS(compared(model, computing("n = Div (zero, zero) Y = Add (X, n)")).failure, "nan instead of");
  CHECK_SAYS(compared(model, computing("Z = Tanh (X)", "float[T,N] Z")).failure, "'Y' is missing");
}

TEST_CASE("made-up inputs expose an ignored attribute or operand") {
  if (!has_runtime()) return;
  const NamedTensors constants = weights("GRU", 3, 4);
  const auto layer = [&](const std::string& node) {
    return model_of("g (float[T,N,3] X, int32[N] k) => (float[T,1,N,4] Y) { Y = GRU <hidden_size = 4" + node + " }",
                    constants);
  };
  const ModelProto model = layer("> (X, W, R, B, k)");
  CHECK(compared(model, checked(model).model).passed);
  for (const char* other : {"> (X, W, R, B)", ", linear_before_reset = 1> (X, W, R, B, k)",
                            R"(, direction = "reverse"> (X, W, R, B, k))"}) {
    CHECK_SAYS(compared(model, layer(other)).failure, "instead of");
  }
}

TEST_CASE("made-up indices fit an embedding") {
  if (!has_runtime()) return;
  const Verification found = verified(model_of(
      "g (int64[T,N] tokens) => (float[T,1,N,4] Y) { X = Gather (table, tokens) Y = GRU <hidden_size = 4> (X, W, R) }",
      weights("GRU", 3, 4, {{"table", normal({5, 3})}})));
  CHECK(found.runs == 3);
  CHECK(found.notes.empty());
}

TEST_CASE("it says what it did not check or checked another way") {
  if (!has_runtime()) return;
  CHECK_SAYS(fmt::to_string(fmt::join(verified(plain_layer("RNN", R"(activations = ["Elu"])")).notes, ", ")),
             "an equivalent native node stood in for 'Y'");
}

TEST_CASE("inputs that reach no layer are no pass") {
  if (!has_runtime()) return;
  const ModelProto branching = model_of(R"(g (float[T,N,3] X, float[1] level) => (float[] Y) {
    far = Constant <value_float = 1000.0> () flag = Greater (level, far)
    Y = If (flag) <then_branch = t () => (float[] a) { a = GRU <hidden_size = 4> (X, W, R) }, else_branch = e () => (float[] b) { b = Neg (X) }> })",
                                        weights("GRU", 3, 4));
  CHECK_THROWS_WITH_AS(verified(branching), doctest::Contains("reach none of 'a'"), VerificationError);
  CHECK(verified(branching, {.set = {{"level", "2000"}}}).passed);
}

TEST_CASE("texts are compared") {
  if (!has_runtime()) return;
  const auto spelling = [](const std::string& op) {
    return model_of("g (float[6] X) => (string[6] Y, float[6] Z) { a = " + op +
                    " (X) Y = Cast <to = 8> (a) Z = Neg (X) }");
  };
  CHECK(compared(spelling("Floor"), spelling("Floor")).passed);
  CHECK_FALSE(compared(spelling("Floor"), spelling("Ceil")).passed);
  CHECK_FALSE(compared(spelling("Sin"), spelling("Cos")).passed);  // Each nudge changes these texts.
}

TEST_CASE("an unsteady integer excuses only a difference of the size by which it moves") {
  if (!has_runtime()) return;
  const auto scaled_by = [](double factor) {
    return model_of("g (float[6] X) => (int64[6] Y, float[6] Z) { a = Mul (X, k) Y = Cast <to = 7> (a) Z = Neg (X) }",
                    {{"k", scalar(Type::float32, factor)}});
  };
  CHECK(compared(scaled_by(1e8), scaled_by(1.000001e8)).passed);
  CHECK_FALSE(compared(scaled_by(1e8), scaled_by(-1e8)).passed);
}

TEST_CASE("a Loop that never ends on made-up inputs is stopped") {
  if (!has_runtime()) return;
  const ModelProto model = model_of(R"(g (float[3,1,3] X, float goal) => (float[3,1,1,4] Y, float reached) {
    Y = GRU <hidden_size = 4> (X, W, R) yes = Cast <to = 9> (one)
    reached = Loop (_, yes, one) <body = b (int64 i, bool c, float n) => (bool goes_on, float next) {
      next = Add (n, one) is_there = Equal (next, goal) goes_on = Not (is_there) }> })",
                                    weights("GRU", 3, 4, {{"one", scalar(Type::float32, 1)}}));
  CHECK_THROWS_WITH_AS(verified(model), doctest::Contains("--input"), VerificationError);
}

TEST_CASE("--input may not contradict --set") {
  if (!has_runtime()) return;
  const TemporaryFolder folder;
  const ModelProto model = model_of(
      "g (float[4,1,3] X, float[1] gain) => (float[4,1,1,4] Y) { x = Mul (X, gain) Y = RNN <hidden_size = 4> (x, W, R) "
      "}",
      weights("RNN", 3, 4));
  const auto file = write_tensor(folder.path() / "gain.pb", real_tensor(Type::float32, {5}, {1}));
  CHECK_SAYS(refusal(model, {.verify = true, .inputs = {{"gain", file}}, .set = {{"gain", "2"}}}), "--set");
}

TEST_CASE("comparing nothing is no pass") {
  if (!has_runtime()) return;
  const auto failure = [](const ModelProto& model) { return compared(model, model).failure; };
  CHECK_SAYS(failure(computing("Y = vendor.Polish (X)")), "ONNX Runtime does not load the original");
  CHECK_SAYS(failure(computing("Y = Div (zero, zero)", "float Y")), "no finite number");
  const ModelProto picky =
      computing("shape = Constant <value_ints = [13, 17]> () Y = Reshape (X, shape)", "float[13,17] Y");
  CHECK_SAYS(failure(picky), "--shape X=?,?");
  CHECK(compared(picky, picky, {.shapes = {{"X", {17, 13}}}}).passed);
  CHECK_THROWS_AS(verified(picky), VerificationError);
}

TEST_CASE("compare takes sizes for its inputs and leaves the models as they are") {
  if (!has_runtime()) return;
  // If the batch were fixed in the model, ONNX Runtime would misjudge its TopK and refuse it.
  CHECK(compare(test_model("lstm_packed.onnx"), test_model("lstm_packed.onnx"), {.dims = {{"N", 3}}}).passed);
}

TEST_CASE("a given input is used and must fit") {
  if (!has_runtime()) return;
  const TemporaryFolder folder;
  const auto given = [&](const Tensor& tensor) {
    return CompareOptions{.inputs = {{"X", write_file(folder.path() / "x.pb", to_proto(tensor).SerializeAsString())}}};
  };
  const ModelProto same = computing("Y = Identity (X)");
  const ModelProto rectified = computing("Y = Relu (X)");
  CHECK(compared(same, rectified, given(real_tensor(Type::float32, {1, 2}, {1, 2}))).passed);
  CHECK_SAYS(compared(same, rectified, given(real_tensor(Type::float32, {1, -2}, {1, 2}))).failure,
             "is 0 instead of -2 at [0, 1]");
  CHECK_THROWS_WITH(compared(same, same, given(normal({2}))), doctest::Contains("x.pb' holds float32[2]"));
}

TEST_CASE("the default tolerance fits int8 and exposed states are compared too") {
  if (!has_runtime()) return;
  const Verification found =
      verified(plain_layer("LSTM"), {.expose_state = std::vector<std::string>(), .quantize = Quantize::int8});
  REQUIRE(found.outputs.size() == 3);
  CHECK(found.outputs[0].max_absolute > 1e-4);
  CHECK(found.outputs[0].tolerance == 0.1);
}

TEST_CASE("only a build without ONNX Runtime refuses to verify") {
  if (can_verify()) {
    CHECK(verified(plain_layer("GRU")).passed);
  } else {
    CHECK_SAYS(refusal(plain_layer("GRU"), {.verify = true}), "this build has no ONNX Runtime");
  }
}

TEST_CASE("a sequence is compared item by item") {
  if (!has_runtime()) return;
  const auto listing = [](const std::string& items) {
    return computing("n = Add (X, nudge) Y = SequenceConstruct (" + items + ")", "seq(float) Y");
  };
  CHECK(compared(listing("X, n"), listing("X, n")).passed);
  CHECK_SAYS(compared(listing("X, n"), listing("X, X")).failure, "in item 1");
  CHECK_SAYS(compared(listing("X, n"), listing("X")).failure, "has 1 item instead of 2");
  CHECK_SAYS(compared(listing("X"), computing("Y = Identity (X)")).failure, "another kind of value");
}

TEST_CASE("a masked element does not excuse the others") {
  if (!has_runtime()) return;
  const auto masking = [](const std::string& op) {
    return computing("y = " + op +
                     " (X) low = Less (X, zero) mask = Constant <value_float = -1e9> () Y = Where (low, mask, y)");
  };
  CHECK_FALSE(compared(masking("Tanh"), masking("Sigmoid")).passed);
}

TEST_CASE("the default tolerance fits the coarsest Cast") {
  if (!has_runtime()) return;
  const ModelProto model = computing("h = Cast <to = 10> (X) Y = Cast <to = 1> (h)");
  CHECK(compared(model, model).outputs.at(0).tolerance == 1e-2);
}

TEST_CASE("sizes that leave a layer no steps are skipped") {
  if (!has_runtime()) return;
  const Verification found = verified(model_of(
      "g (float[T,N,3] X) => (float[1,N,4] Y) { x = Slice (X, four, end) _, Y = LSTM <hidden_size = 4> (x, W, R, B) }",
      weights("LSTM", 3, 4, {{"four", int_list({4})}, {"end", int_list({1000})}})));
  CHECK_SAYS(fmt::to_string(fmt::join(found.notes, ", ")), "some sizes were skipped");
}

TEST_CASE("8 bits that fail on made-up inputs are told a tolerance that passes") {
  if (!has_runtime()) return;
  Options options{.quantize = Quantize::int8, .verify = true, .tolerance = 1e-7};
  const ModelProto model = plain_layer("GRU");
  std::string advice;
  try {
    convert(bytes_of(model), options);
  } catch (const VerificationError& error) {
    advice = error.report().verification.value_or(Verification()).notes.back();
  }
  REQUIRE(advice.find("add --tolerance ") != std::string::npos);
  options.tolerance = std::stod(advice.substr(advice.rfind(' ')));
  CHECK(verified(model, options).passed);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
