// --float, on small models. python/tests/test_float.py has what ONNX Runtime's quantizer writes.

#include <cmath>

#include "onnx_rewrite/analysis/fact.hpp"
#include "tests/support/target_file.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

Type type_of_input(const ModelProto& model) { return declared_fact(model.graph().input(0)).type; }

NamedTensors halved(NamedTensors tensors) {
  for (auto& [name, tensor] : tensors) tensor = cast(tensor, Type::float16);
  return tensors;
}

ModelProto gru_of_halves() {
  return model_of(
      "g (float16[5,2,3] X) => (float16[5,1,2,4] Y) { y = GRU <hidden_size = 4> (X, W, R, B) Y = Tanh (y) }",
      halved(weights("GRU", 3, 4)));
}

NamedTensors encoding_of_bytes() { return {{"scale", scalar(Type::float32, 0.01)}, {"zero", scalar(Type::uint8, 50)}}; }

TEST_CASE("--float computes float16 in float32, and keeps the types of the inputs and outputs") {
  const NamedTensors feeds = halved({{"X", normal({5, 2, 3})}});
  const Converted result = agreeing(gru_of_halves(), feeds, {.to = Form::native, .float32 = true}, 2e-3);
  CHECK(op_types(result.model.graph()) == "Cast GRU Tanh Cast");
  CHECK(type_of_input(result.model) == Type::float16);
  for (const TensorProto& tensor : result.model.graph().initializer()) CHECK(type_of(tensor) == Type::float32);
  CHECK_SAYS(result.report.approximations.at(0), "the results move a little");
}

TEST_CASE("--float reaches into bodies, and past an input that is an output or has a default") {
  ModelProto model = model_of(
      R"(g (float16[4,2] X, float16[2] h) => (float16[2] Y, float16[4,2] X) {
        Y = Scan (h, X) <num_scan_inputs = 1, body = b (float16[2] s, float16[2] x) => (float16[2] t) {
          wide = Cast <to = 1> (x)  narrow = Cast <to = 10> (wide)  a = Mul (s, k)  t = Add (a, narrow) }> })",
      halved({{"h", normal({2})}, {"k", normal({2})}}));
  const Converted result = agreeing(model, halved({{"X", normal({4, 2})}}), {.float32 = true}, 2e-3);
  CHECK(op_types(graph_attribute(first(result.model, "Scan"), "body")) == "Mul Add");
}

TEST_CASE("a target that lacks float16 gets float32 inputs and outputs, and --verify still compares") {
  const Converted result = checked(gru_of_halves(), {.verify = has_runtime(), .target = "opencv4"});
  CHECK(type_of_input(result.model) == Type::float32);
  CHECK(count(result.model, "Cast") == 0);
  CHECK_SAYS(result.warnings(), "these are float32 now: 'X', 'Y'");
  CHECK_SAYS(result.report.approximations.at(0), "which 'opencv4' lacks");

  CHECK(type_of_input(checked(gru_of_halves(), {.target = "nnapi"}).model) == Type::float16);
  CHECK(checked(gru_of_halves(), {.target = "onnxruntime"}).report.approximations.empty());
}

TEST_CASE("weights that are only stored narrow are widened exactly") {
  const ModelProto model = model_of("g (float[2,3] X) => (float[2,4] Y) { w = Cast <to = 1> (W) Y = MatMul (X, w) }",
                                    halved({{"W", normal({3, 4})}}));
  CHECK(agreeing(model, {{"X", normal({2, 3})}}, {.target = "opencv4"}).report.approximations.empty());
}

TEST_CASE("--float keeps the saturation of a QuantizeLinear, and drops its rounding") {
  const ModelProto model = model_of(
      "g (float[1,4] X) => (float[4,1] Y) { q = QuantizeLinear (X, scale, zero) c = Cast <to = 2> (q) t = Transpose "
      "(c) Y = "
      "DequantizeLinear (t, scale, zero) }",
      encoding_of_bytes());
  const ModelProto result = checked(model, {.float32 = true}).model;
  CHECK(op_types(result.graph()) == "Clip Transpose");
  if (!has_runtime()) return;
  check_close(run(result, {{"X", real_tensor(Type::float32, {-3, 0.1234, 2, 7}, {1, 4})}}),
              {{"Y", real_tensor(Type::float32, {-0.5, 0.1234, 2, 2.05}, {4, 1})}});
}

TEST_CASE("--float rounds weights as the model does") {
  NamedTensors constants = encoding_of_bytes();
  constants.emplace("W", normal({3, 4}));
  const ModelProto model = model_of(
      "g (float[3,4] X) => (float[3,4] Y) { q = QuantizeLinear (W, scale, zero) w = DequantizeLinear (q, scale, zero) "
      "Y = Mul (X, w) }",
      constants);
  CHECK(op_types(agreeing(model, {{"X", normal({3, 4})}}, {.float32 = true}).model.graph()) == "Mul");
}

TEST_CASE("--float leaves integers that are used as integers, or read in another encoding") {
  NamedTensors constants = encoding_of_bytes();
  constants.emplace("other", scalar(Type::float32, 0.03));
  for (const char* reader : {"Cast <to = 1> (q)", "DequantizeLinear (q, other, zero)", "DequantizeLinear (q, scale)"}) {
    const ModelProto model =
        model_of(fmt::format("g (float[8] X) => (float[8] Y) {{ q = QuantizeLinear (X, scale, zero) Y = {} }}", reader),
                 constants);
    CHECK_SAYS(agreeing(model, {{"X", normal({8})}}, {.float32 = true}).warnings(), "stays a QuantizeLinear");
  }
}

TEST_CASE("--float takes the scale of a DynamicQuantizeLinear out only where the product is multiplied by it") {
  const auto scaled_by = [](const std::string& factor) {
    return model_of(
        "g (float[2,3] X) => (float[2,4] Y) { q, s, z = DynamicQuantizeLinear (X) i = MatMulInteger (q, W, z) "
        "f = Cast <to = 1> (i) both = Mul (k, s) Y = Mul (f, " +
            factor + ") }",
        {{"W", cast(normal({3, 4}, 20), Type::int8)}, {"k", normal({4}, 0.01)}});
  };
  const NamedTensors feeds{{"X", normal({2, 3})}};
  CHECK(op_types(agreeing(scaled_by("both"), feeds, {.float32 = true}, 0.01).model.graph()) == "MatMul");
  CHECK(count(agreeing(scaled_by("k"), feeds, {.float32 = true}).model, "DynamicQuantizeLinear") == 1);
}

TEST_CASE("--float leaves a scale that is not finite, from which it would make NaN") {
  const ModelProto model = model_of(
      "g (float[8] X) => (float[8] Y) { q = QuantizeLinear (X, scale, zero) Y = DequantizeLinear (q, scale, zero) }",
      {{"scale", scalar(Type::float32, INFINITY)}, {"zero", scalar(Type::uint8, 50)}});
  CHECK_SAYS(checked(model, {.float32 = true}).warnings(), "stays a QuantizeLinear");
}

TEST_CASE("--float undoes --quantize int8") {
  const ModelProto original = plain_layer("LSTM");
  const ModelProto result = checked(checked(original, {.quantize = Quantize::int8}).model, {.float32 = true}).model;
  CHECK(count(result, "DynamicQuantizeLinear") + count(result, "MatMulInteger") == 0);
  const NamedTensors feeds{{"X", normal({5, 2, 3})}};
  if (has_runtime()) check_close(run(result, feeds), run(original, feeds), 0.02);
}

TEST_CASE("--float says so if it finds nothing") {
  const Converted result = checked(plain_layer("GRU"), {.float32 = true});
  CHECK_SAYS(result.warnings(), "--float found nothing");
  CHECK(result.report.approximations.empty());
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
