#include "tests/support/support.hpp"

#include "onnx_rewrite/analysis/schema.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

TEST_CASE("the IR version follows a lower opset") {
  const NamedTensors feeds{{"X", normal({5, 2, 3})}};
  CHECK(agreeing(plain_layer("LSTM"), feeds, {.opset = 11}).model.ir_version() == 6);
  CHECK(agreeing(plain_layer("LSTM"), feeds, {.opset = 9}).model.ir_version() == 4);
  const Options oldest{.to = Form::unroll, .opset = 7, .dims = {{"T", 5}, {"N", 2}}};
  for (const int own : {7, 17}) {
    const Converted result = agreeing(plain_layer("LSTM", "", own), feeds, oldest);
    CHECK(opset_of(result.model) == 7);
    CHECK(result.model.ir_version() == 3);
    CHECK(result.warnings() == "");
  }
}

TEST_CASE("the IR version stays as new as the types") {
  ModelProto model = model_of("g (float[2] X) => (float[2] Y, float[2] Z) { Y = Neg (X) Z = com.microsoft.Gelu (X) }");
  model.set_ir_version(10);
  TensorProto& nibbles = *model.mutable_graph()->add_initializer();
  nibbles.set_name("nibbles");
  nibbles.set_data_type(22);  // int4, which came with IR version 10.
  nibbles.add_dims(2);
  nibbles.set_raw_data("\x21");
  model.mutable_graph()->mutable_node(1)->add_input("nibbles");
  if (newest_opset() >= 21) CHECK(unchecked(model, {.opset = 13}).model.ir_version() == 10);
}

TEST_CASE("a move keeps what differs only at the edges") {
  const ModelProto clip =
      model_of("g (float16[3] X) => (float16[3] Y) { Y = Clip (X, _, k) }", {{"k", scalar(Type::float16, 1)}});
  const NamedTensors infinite{{"X", real_tensor(Type::float16, {-HUGE_VAL, 0.5, 7}, {3})}};
  const ModelProto lowered = checked(clip, {.opset = 9}).model;
  if (has_runtime()) CHECK(run(lowered, infinite).at("Y") == run(clip, infinite).at("Y"));

  const ModelProto reshape =
      model_of("g (float[A,B] X, int64[2] to) => (float[C,D] Y) { Y = Reshape <allowzero = 1> (X, to) }");
  agreeing(reshape, {{"X", normal({4, 0})}, {"to", int_list({0, 0})}}, {.opset = 13});
  agreeing(reshape, {{"X", normal({4, 3})}, {"to", int_list({2, 6})}}, {.opset = 13});

  const ModelProto slice = model_of(
      "g (float[T,2] X) => (float[T,2] Y) { rest = Slice (X, one, end) a = Tanh (rest) "
      "b = Neg (a) most = ReduceMax <axes = [0]> (b) c = Add (X, most) d = Sigmoid (c) Y = Sub (c, d) }",
      {{"one", int_list({1})}, {"end", int_list({int64_t{1} << 40})}});
  agreeing(slice, {{"X", normal({5, 2})}}, {.opset = 10});
}

TEST_CASE("a move that would change a meaning is refused or spelled out") {
  if (newest_opset() < 22) return;
  CHECK_SAYS(
      refusal(model_of("g (float[1,1,6] X) => (float[1,1,3] Y) { Y = AveragePool <kernel_shape = [1], strides = [3], "
                       "ceil_mode = 1> (X) }"),
              {.opset = 22}),
      "AveragePool");
  const ModelProto passed_on = model_of("g (optional(float[2]) X) => (optional(float[2]) Y) { Y = Identity (X) }");
  CHECK_SAYS(refusal(passed_on, {.opset = 15}), "Identity");
  const ModelProto counts =
      model_of("g (int32[2] X) => (uint8[2] Y) { Y = QuantizeLinear (X, k) }", {{"k", scalar(Type::float32, 1.5)}});
  CHECK(op_types(checked(counts, {.opset = 19}).model.graph()) == "Cast QuantizeLinear");
}

TEST_CASE("a default can still be overridden at opset 7") {
  const ModelProto model =
      model_of("g (float[2] X, float[2] k) => (float[2] Y) { Y = Add (X, k) }", {{"k", normal({2})}});
  CHECK(agreeing(model, {{"X", normal({2})}, {"k", normal({2})}}, {.opset = 7}).model.ir_version() == 4);
}

TEST_CASE("what has no older form is refused by name") {
  CHECK_SAYS(refusal(plain_layer("GRU"), {.opset = 8}), "give --opset 9, or --to unroll");
  CHECK_SAYS(refusal(plain_layer("GRU"), {.opset = 10, .quantize = Quantize::int8}), "DynamicQuantizeLinear");
  const std::string message =
      refusal(model_of(R"(g (float[4] X, int64[1] axes, int64 axis) => (float[1] A, float[4] B) {
    A = ReduceSum (X, axes) B = CumSum (X, axis) })"),
              {.opset = 10});
  CHECK_SAYS(message, "ReduceSum 'A': its axes must be constant there");
  CHECK_SAYS(message, "CumSum 'B': the operator does not exist there");
}

TEST_CASE("what an older opset would read otherwise is refused") {
  CHECK_SAYS(refusal(model_of("g (float[N,3,4] X) => (float[3,4] Y) { x = Squeeze (X) Y = Softmax <axis = -2> (x) }"),
                     {.opset = 12}),
             "Softmax 'Y'");
  CHECK_SAYS(refusal(model_of(R"(g (float[2] A, float[3] B, bool c) => (float[M] Y) {
    Y = If (c) <then_branch = a () => (float[2] p) { p = Neg (A) }, else_branch = b () => (float[3] q) { q = Neg (B) }> })"),
                     {.opset = 10}),
             "the same shapes");
}

TEST_CASE("a causal mask of a dynamic dimension reaches opset 11") {
  const ModelProto model = model_of(R"(g (float[T,T] X) => (float[T,T] Y) {
    all = GreaterOrEqual (X, low) mask = Trilu <upper = 0> (all) x = Trilu (X, one) Y = Where (mask, X, x) })",
                                    {{"low", scalar(Type::float32, -0.2)}, {"one", int64(1)}});
  for (const int opset : {9, 11}) agreeing(model, {{"X", normal({5, 5})}}, {.opset = opset});
}

TEST_CASE("a model that was raised for its conversion stays so if it cannot go back") {
  const ModelProto model = model_of(R"(g (float[5,2,3] X, int32[2] lengths) => (float[5,1,2,4] Y) {
    Y = GRU <hidden_size = 4> (X, W, R, B, lengths) })",
                                    weights("GRU", 3, 4), 7);
  const Converted result =
      agreeing(model, {{"X", normal({5, 2, 3})}, {"lengths", int32s({5, 2})}}, {.to = Form::unroll, .opset = 7});
  CHECK_SAYS(result.warnings(), "the result has opset 9");
}

TEST_CASE("nodes in a branch and in a function are lowered too") {
  const ModelProto model = model_of(R"(g (float[2,3] X, bool c) => (float[2,3] Y) {
    x = local.f (X)
    Y = If (c) <then_branch = a () => (float[2,3] p) { p = Softmax <axis = 0> (x) },
                else_branch = b () => (float[2,3] q) { q = Softmax (x) }> }
    <domain: "local", opset_import: ["" : 17]> f (a) => (b) { b = HardSwish (a) })");
  for (const double condition : {0, 1}) {
    const Converted result =
        agreeing(model, {{"X", normal({2, 3})}, {"c", scalar(Type::boolean, condition)}}, {.opset = 9});
    CHECK(result.model.opset_import_size() == 1);
    CHECK(result.model.functions().empty());
  }
}

TEST_CASE("a comparison of values of an unknown type is still false for NaN") {
  const ModelProto model =
      model_of("g (float[2] X, float[2] Z) => (bool[2] Y) { x = com.microsoft.Gelu (X) Y = GreaterOrEqual (x, Z) }");
  const NamedTensors feeds{{"X", real_tensor(Type::float32, {NAN, 3}, {2})}, {"Z", normal({2})}};
  check_close(run(unchecked(model, {.opset = 11}).model, feeds), run(model, feeds));
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
