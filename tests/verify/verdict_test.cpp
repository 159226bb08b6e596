// A comparison passes what is right, fails what is wrong, and says what it could not tell.

#include "onnx_rewrite/file/load.hpp"
#include "src/runtime/session.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

const Options kInt8{.quantize = Quantize::int8};

/// What follows an LSTM whose outputs are y and h.
struct Head {
  std::string type;
  std::string nodes;
  NamedTensors constants;

  /// With new weights in the LSTM at each call.
  ModelProto model() const {
    return model_of(
        fmt::format("g (float[T,N,8] X) => ({}[A,B,C] out) {{ y, h = LSTM <hidden_size = 32> (X, W, R, B) {}}}", type,
                    nodes),
        weights("LSTM", 8, 32, constants));
  }
};

std::vector<Head> heads_that_hide_errors() {
  const auto number = [](double value) { return scalar(Type::float32, value); };
  return {{"float", "out = Mul (h, k)", {{"k", number(1e-5)}}},
          {"float", "out = Add (h, k)", {{"k", number(1e4)}}},
          {"float", "a = MatMul (h, D) b = Add (a, k) out = Sigmoid (b)", {{"D", normal({32, 1})}, {"k", number(-14)}}},
          {"float", "a = MatMul (h, D) out = Softmax (a)", {{"D", normal({32, 1000})}}}};
}

Head always_one_class() {
  return {"int64",
          "a = MatMul (h, D) b = Add (a, k) out = ArgMax <axis = 2> (b)",
          {{"D", normal({32, 2})}, {"k", real_tensor(Type::float32, {30, 0}, {2})}}};
}

TEST_CASE("a small, offset or saturated output hides no other weights") {
  if (!has_runtime()) return;
  for (const Head& head : heads_that_hide_errors()) {
    INFO(head.nodes);
    const ModelProto model = head.model();
    for (const Options& options : {Options(), kInt8}) {
      CHECK(verified(model, options).passed);
      CHECK_SAYS(compared(model, checked(head.model(), options).model).failure, "output 'out'");
    }
  }
}

TEST_CASE("an explicit tolerance is a share of at least 1") {
  if (!has_runtime()) return;
  const Head tiny = heads_that_hide_errors()[0];
  const Verification found = compared(tiny.model(), tiny.model(), {.tolerance = 1e-4});
  CHECK(found.passed);
  CHECK(found.outputs.at(0).scale == 1);
}

TEST_CASE("the layers are compared behind an output that never moves") {
  if (!has_runtime()) return;
  const Head head = always_one_class();
  const Verification exact = verified(head.model());
  CHECK_SAYS(fmt::to_string(fmt::join(exact.notes, ", ")), "'out' never moved");
  REQUIRE(exact.layers.size() == 1);
  CHECK(exact.layers[0].name == "y");
  CHECK(exact.layers[0].max_absolute < 1e-5);
  CHECK(verified(head.model(), kInt8).layers.at(0).max_absolute > 1e-4);
  CHECK_SAYS(compared(head.model(), checked(head.model()).model).failure, "layer 'y'");
}

TEST_CASE("a layer's figure leaves out the error of the layers before it") {
  if (!has_runtime()) return;
  const ModelProto model = model_of(R"(g (float[T,N,4] X) => (float[T,1,N,4] Y) {
    y = GRU <hidden_size = 4> (X, W, R, B) x = Squeeze (y, one) Y = RNN <hidden_size = 4> (x, V, V) })",
                                    weights("GRU", 4, 4, {{"one", int_list({1})}, {"V", normal({1, 4, 4})}}));
  const Verification found = compared(model, checked(model, {.keep = {"RNN"}, .quantize = Quantize::int8}).model);
  REQUIRE(found.layers.size() == 2);
  CHECK(found.layers[0].max_absolute > 1e-4);
  CHECK(found.layers[1].max_absolute == 0);
}

TEST_CASE("int8 may flip a few close classes") {
  if (!has_runtime()) return;
  const Head head{"int64", "a = MatMul (y, D) out = ArgMax <axis = 3, keepdims = 0> (a)", {{"D", normal({32, 2000})}}};
  const ModelProto model = head.model();
  const Options long_run{.quantize = Quantize::int8, .dims = {{"T", 100}}};
  CHECK_SAYS(fmt::to_string(fmt::join(verified(model, long_run).notes, ", ")), "through the layers' rounding alone");
  CHECK_FALSE(compared(model, checked(head.model(), kInt8).model).passed);
}

TEST_CASE("chaos is told from a fault") {
  if (!has_runtime()) return;
  const auto chaotic = [](const NamedTensors& constants) {
    return model_of("g (float[300,1,4] X) => (float[300,1,1,64] Y) { Y = RNN <hidden_size = 64> (X, W, R, B) }",
                    constants);
  };
  NamedTensors constants = weights("RNN", 4, 64, {{"R", normal({1, 64, 64}, 0.8)}});
  const ModelProto model = chaotic(constants);
  CHECK_SAYS(fmt::to_string(fmt::join(verified(model).notes, ", ")), "'Y' could not be judged in");
  constants.at("R") = add(constants.at("R"), normal({1, 64, 64}, 0.01));
  CHECK_FALSE(compared(model, chaotic(constants)).passed);
}

TEST_CASE("an original that cannot bear a coarser rounding does not excuse it") {
  if (!has_runtime()) return;
  SUBCASE("8 bits") {
    // Most of the output is as steady as the layer, and a few elements swing with the layer's hundredths.
    const Head head{
        "float", "a = MatMul (h, D) s = Sin (a) out = Concat <axis = 2> (h, s)", {{"D", normal({32, 4}, 300)}}};
    const ModelProto model = head.model();
    CHECK(verified(model).passed);
    CHECK_SAYS(compared(model, checked(model, kInt8).model).failure, "output 'out'");
  }
  SUBCASE("float16") {
    const NamedTensors constants{{"k", normal({8}, 300)}};
    const auto reading = [&](const std::string& nodes) {
      return model_of(
          "g (float[8] X) => (float[16] Y) {" + nodes + " a = Mul (x, k) s = Sin (a) Y = Concat <axis = 0> (X, s) }",
          constants);
    };
    CHECK_SAYS(compared(reading("x = Identity (X)"), reading("h = Cast <to = 10> (X) x = Cast <to = 1> (h)")).failure,
               "output 'Y'");
  }
}

TEST_CASE("a float16 layer under a Linear is compared") {
  if (!has_runtime()) return;
  NamedTensors constants = weights("GRU", 4, 8, {{"D", normal({8, 5})}, {"bias", normal({5})}});
  for (auto& [name, tensor] : constants) tensor = cast(tensor, Type::float16);
  constants.emplace("one", int_list({1}));
  CHECK(verified(model_of(R"(g (float16[N,T,4] X) => (float16[N,T,5] Y) {
    x = Transpose <perm = [1, 0, 2]> (X) y = GRU <hidden_size = 8> (x, W, R, B) s = Squeeze (y, one)
    t = Transpose <perm = [1, 0, 2]> (s) m = MatMul (t, D) Y = Add (bias, m) })",
                          constants, 13))
            .passed);
}

TEST_CASE("a crash in the runtime is an error, and the session goes on") {
  if (!has_runtime()) return;
  Session session(parse_model(plain_layer("GRU").SerializeAsString()));
  CHECK_THROWS_WITH(session.run({{"X", normal({2, 0, 3})}}), doctest::Contains("ONNX Runtime crashed"));
  CHECK(session.run({{"X", normal({2, 1, 3})}}).contains("Y"));
}

TEST_CASE("an original that the optimizer refuses runs with less of it") {
  if (!has_runtime()) return;
  // It crashes on a float16 input that has a default and goes straight into a Cast.
  const ModelProto model =
      model_of("g (float[N,4] X, float16[4] k) => (float[N,4] Y) { c = Cast <to = 1> (k) Y = Add (X, c) }",
               {{"k", normal({4}, 1, Type::float16)}});
  const Verification found = compared(model, model);
  CHECK(found.passed);
  CHECK_SAYS(fmt::to_string(fmt::join(found.notes, ", ")),
             "optimizations, because with all of them ONNX Runtime does not load the original");
}

TEST_CASE("the rounding of one large element excuses no other") {
  if (!has_runtime()) return;
  const auto masked = [](double mask) {
    std::vector<double> offsets(32);
    offsets[0] = mask;
    return Head{"float", "out = Add (h, k)", {{"k", real_tensor(Type::float32, offsets, {32})}}}.model();
  };
  const ModelProto model = masked(-1e9);
  CHECK_SAYS(compared(model, masked(-1e9 - 64)).failure, "output 'out'");
}

TEST_CASE("int8 may flip a few signs that are held as floats") {
  if (!has_runtime()) return;
  const Head head{"float", "s = Squeeze (y, one) out = Sign (s)", {{"one", int_list({1})}}};
  const ModelProto model = head.model();
  CHECK(verified(model, {.quantize = Quantize::int8, .dims = {{"T", 100}}}).passed);
  CHECK_FALSE(compared(model, checked(head.model(), kInt8).model).passed);
}

TEST_CASE("a chaotic layer that shows only its last state is not taken on trust") {
  if (!has_runtime()) return;
  const auto chaotic = [](const std::string& front, double gain) {
    return model_of("g (float[300,1,4] X) => (float[1,1,64] h) { x = " + front +
                        " (X) y, h = RNN <hidden_size = 64> (x, W, R, B) }",
                    weights("RNN", 4, 64, {{"R", normal({1, 64, 64}, gain)}}));
  };
  const ModelProto model = chaotic("Identity", 0.6);
  const Verification right = compared(model, checked(model).model);
  CHECK(right.passed);
  CHECK_SAYS(fmt::to_string(fmt::join(right.notes, ", ")), "times as large");
  CHECK_FALSE(compared(model, chaotic("Identity", 0.01)).passed);

  const ModelProto bounded = chaotic("Tanh", 0.8);  // No input can calm it.
  CHECK_SAYS(compared(bounded, chaotic("Tanh", 0.01)).failure, "nothing could be judged");
  CHECK_THROWS_WITH_AS(verified(bounded), doctest::Contains("nothing could be judged"), VerificationError);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
