#include <algorithm>
#include <cmath>

#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

int64_t stored_bytes(ModelProto model) {
  int64_t bytes = 0;
  for_each_tensor(model, [&](TensorProto& tensor) { bytes += expected_bytes(tensor).value_or(0); });
  return bytes;
}

TEST_CASE("weights behind a chain of constant nodes are folded and the chain goes") {
  const ModelProto model = model_of(R"(g (float[T,N,3] X) => (float[T,1,N,4] Y) {
    r, z, n = Split (stored_w)
    ordered = Concat <axis = 0> (z, r, n)
    W = Unsqueeze (ordered, zero)
    narrowed = Cast <to = 1> (stored_r)
    turned = Transpose (narrowed)
    shape = Constant <value = int64[3] {1, -1, 4}> ()
    R = Reshape (turned, shape)
    cut = Slice (stored_b, zero, end, one)
    B = Identity (cut)
    Y = GRU <hidden_size = 4> (X, W, R, B) })",
                                    {{"stored_w", normal({12, 3})},
                                     {"stored_r", normal({4, 12}, 0.5, Type::float64)},
                                     {"stored_b", normal({1, 30})},
                                     {"zero", int_list({0})},
                                     {"one", int_list({1})},
                                     {"end", int_list({24})}});
  const Converted result = agreeing(model, {{"X", normal({5, 2, 3})}});
  for (const char* op : {"Split", "Cast", "Transpose", "Reshape", "Slice", "Constant"}) {
    CHECK(count(result.model, op) == 0);
  }
  for (const TensorProto& tensor : result.model.graph().initializer()) CHECK_FALSE(tensor.name().starts_with("stored"));
  CHECK(result.report.nodes[0].constant_weights == true);
}

TEST_CASE("weights in typed fields give the same model as raw ones") {
  const ModelProto raw = plain_layer("LSTM");
  ModelProto typed = raw;
  for (TensorProto& tensor : *typed.mutable_graph()->mutable_initializer()) {
    for (const double value : to_reals(from_proto(tensor))) tensor.add_float_data(static_cast<float>(value));
    tensor.clear_raw_data();
  }
  CHECK((bytes_of(checked(typed).model).data == bytes_of(checked(raw).model).data));
}

TEST_CASE("weights that nodes share are stored once") {
  const ModelProto model = model_of(R"(g (float[T,N,32] X, float[S,N,32] Z) => (float[T,1,N,32] a, float[S,1,N,32] b) {
    a = LSTM <hidden_size = 32> (X, W, R, B)
    b = LSTM <hidden_size = 32, direction = "reverse"> (Z, W, R, B) })",
                                    weights("LSTM", 32, 32));
  const Converted result = agreeing(model, {{"X", normal({3, 2, 32})}, {"Z", normal({4, 2, 32})}});
  CHECK(stored_bytes(result.model) < stored_bytes(model) * 11 / 10);
}

TEST_CASE("16-bit weights stay 16-bit in the file") {
  NamedTensors constants = weights("GRU", 32, 32);
  for (auto& [name, tensor] : constants) tensor = cast(tensor, Type::float16);
  const ModelProto model =
      model_of("g (float16[T,N,32] X) => (float16[T,1,N,32] Y) { Y = GRU <hidden_size = 32> (X, W, R, B) }", constants);
  CHECK(stored_bytes(checked(model).model) < stored_bytes(model) * 11 / 10);
}

TEST_CASE("nothing is stacked for a Y that nobody reads") {
  const ModelProto model = model_of(
      "g (float[T,N,3] X) => (float[1,N,4] h) { Y, h = GRU <hidden_size = 4> (X, W, R, B) }", weights("GRU", 3, 4));
  CHECK(first(agreeing(model, {{"X", normal({5, 2, 3})}}).model, "Scan").output_size() == 1);
}

TEST_CASE("a step is a few nodes and the input projection is outside") {
  for (const auto& [op, most] : std::map<std::string, int>{{"RNN", 3}, {"GRU", 11}, {"LSTM", 14}}) {
    const ModelProto model = checked(plain_layer(op)).model;
    const GraphProto& body = graph_attribute(first(model, "Scan"), "body");
    CHECK(body.node_size() <= most);
    CHECK(count(body, "Gemm") == count(model, "MatMul"));
  }
}

TEST_CASE("NaN in the padding stays out of the results") {
  const ModelProto model = model_of(R"(g (float[T,N,3] X, int32[N] lengths) => (float[T,1,N,4] Y, float[1,N,4] h) {
    Y, h = LSTM <hidden_size = 4, direction = "reverse"> (X, W, R, B, lengths) })",
                                    weights("LSTM", 3, 4));
  const Tensor clean = normal({4, 2, 3});
  std::vector<double> values = to_reals(clean);
  std::fill(values.end() - 3, values.end(), NAN);
  const Tensor lengths = int32s({4, 2});
  check_close(
      run(checked(model).model, {{"X", real_tensor(Type::float32, values, clean.shape())}, {"lengths", lengths}}),
      run(model, {{"X", clean}, {"lengths", lengths}}));
}

TEST_CASE("a constant state of one row serves any batch") {
  const std::string graph =
      "g (float[T,N,3] X) => (float[T,1,N,4] Y) { Y = GRU <hidden_size = 4> (X, W, R, B, _, h0) }";
  NamedTensors constants = weights("GRU", 3, 4, {{"h0", normal({1, 1, 4})}});
  const ModelProto converted = checked(model_of(graph, constants)).model;
  const ModelProto oldest_native = checked(model_of(graph, constants, 7), {.to = Form::native}).model;
  constants.at("h0") = constants.at("h0").broadcast({1, 3, 4});
  const NamedTensors feeds{{"X", normal({5, 3, 3})}};
  check_close(run(converted, feeds), run(model_of(graph, constants), feeds));
  check_close(run(oldest_native, feeds), run(model_of(graph, constants), feeds));
}

TEST_CASE("X needs no shape information") {
  const ModelProto model =
      model_of("g (float[] X) => (float[] Y) { Y = LSTM <hidden_size = 4> (X, W, R, B) }", weights("LSTM", 3, 4));
  const NamedTensors feeds{{"X", normal({5, 2, 3})}};
  check_close(run(unchecked(model).model, feeds), run(model, feeds));
}

TEST_CASE("only at opset 9 does a backward Scan use direction attributes") {
  const ModelProto model = plain_layer("GRU", R"(direction = "reverse")", 9);
  const NamedTensors feeds{{"X", normal({5, 2, 3})}};
  const Converted own = agreeing(model, feeds);
  CHECK(find_attribute(first(own.model, "Scan"), "scan_input_directions") != nullptr);
  CHECK_SAYS(own.warnings(), "--opset 10");
  const Converted raised = agreeing(model, feeds, {.opset = 10});
  CHECK(first(raised.model, "Scan").attribute_size() == 2);
  CHECK(raised.warnings().empty());
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
