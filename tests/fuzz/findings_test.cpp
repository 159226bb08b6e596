// What the fuzzer found, each reduced to its cause.

#include "tests/fuzz/exercise.hpp"
#include "tests/support/support.hpp"
#include "tests/support/target_file.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

void check_survives(const std::string& graph, const NamedTensors& constants = {}, int opset = 17) {
  CHECK_NOTHROW(exercise_model(model_of(graph, constants, opset).SerializeAsString()));
}

TEST_CASE("an operand is missing where the checker does not look") {
  check_survives(R"(g (float[2,3] X) => (float[3] last) {
    last = Scan (_, X) <num_scan_inputs = 1, body = b (float[3] h, float[3] x) => (float[3] h2) { h2 = Add (h, x) }> })");
  check_survives(R"(g (float[2,3] X) => (float[2,3] Y) {
    _, Y = Loop (two, _, _) <body = b (int64 i, bool c, float[3] w) => (bool c2, float[3] w2, float[3] y) {
      c2 = Identity (c) w2 = Identity (w) x = Gather (X, i) y = Add (x, w) }> })",
                 {{"two", int64(2)}});
  check_survives(R"(g (float[T,N,3] X) => (float[T,1,N,4] Y) { Y = local.f (X, W, R) }
    <domain: "local", opset_import: ["" : 17]>
    f (x, w, r, offset) => (y) { h = RNN <hidden_size = 4> (x, w, r) y = Add (h, offset) })",
                 weights("RNN", 3, 4));
}

TEST_CASE("an output has no name, and an Identity no output") {
  ModelProto model =
      model_of("g (float[T,3] X) => (float[T,3] Y, float[T,3] Z) { a = Abs (X) Z = Identity (a) Y = Neg (a) }");
  model.mutable_graph()->mutable_output(1)->clear_name();
  model.mutable_graph()->mutable_node(1)->clear_output();
  CHECK_NOTHROW(exercise_model(model.SerializeAsString()));
}

TEST_CASE("a node that is decomposed lacks an operand") {
  const ModelProto model =
      model_of("g (float[2,3] X) => (float[2,3] Y) { Y = BatchNormalization (X, k) }", {{"k", normal({3})}});
  const TargetFile file;
  const Options options = file.holding(R"({"operators": ["Add", "Div", "Mul", "Reshape", "Sqrt", "Sub"]})");
  CHECK_SAYS(refusal(model, options), "BatchNormalization (1 node)");
  check_survives("g (float[1,4,5] X) => (float[1,4,7] Y) { Y = ConvTranspose <output_padding = [1]> (X) }");
}

TEST_CASE("--dim gives a product operands that do not fit") {
  check_survives("g (float[2,4,T,4] X) => (float[2,4,4,4] Y) { Y = MatMul (M, X) }", {{"M", normal({4, 4})}});
}

TEST_CASE("the ellipses of an Einsum stand for different numbers of axes") {
  check_survives(R"(g (float[4,4] X) => (float[2,4,3] Y) { Y = Einsum <equation = "...ij,...kj"> (X, k) })",
                 {{"k", normal({2, 3, 4})}});
}

TEST_CASE("a Scan along a traced length has more states than its body gives") {
  check_survives(R"(g (float[2,3] X, float[3] h0, float[3] z) => (float[3] H, float[2,3] Y) {
    H, Y = Scan (h0, z, X) <body = b (float[3] h, float[3] w, float[3] x) => (float[3] h2, float[3] y) {
      h2 = Add (h, x) y = Neg (h2) }> })");
}

TEST_CASE("a node whose opset is raised has an attribute twice") {
  const ModelProto model =
      model_of("g (float[8] X) => (float[11] Y) { Y = Pad <pads = [1, 2], pads = 1.5> (X) }", {}, 10);
  CHECK_SAYS(refusal(model, {.opset = 17}), "it has the attribute 'pads' twice");
}

TEST_CASE("a value of an 8-bit LSTM has a type that the operator does not take") {
  const auto lstm = [](const std::string& output_type, const NamedTensors& constants) {
    return model_of("g (float[T,N,6] X) => (" + output_type + R"([T,1,N,8] Y) {
      Y = com.microsoft.DynamicQuantizeLSTM <hidden_size = 8> (X, W, R, _, _, _, _, _, scale, zero, scale, zero) })",
                    constants);
  };
  const NamedTensors right{{"W", cast(normal({1, 6, 32}, 15), Type::int8)},
                           {"R", cast(normal({1, 8, 32}, 15), Type::int8)},
                           {"scale", real_tensor(Type::float32, {0.01}, {1})},
                           {"zero", cast(int_list({0}), Type::int8)}};
  CHECK_SAYS(refusal(lstm("int32", right), {}), "'Y' is int32, but must be");
  for (const auto& [name, tensor] : right) {
    NamedTensors constants = right;
    constants.at(name) = cast(tensor, Type::int32);
    CHECK_SAYS(refusal(lstm("float", constants), {}), fmt::format("'{}' is int32, but must be", name));
  }
}

TEST_CASE("a value of a body is read outside it") {
  const ModelProto model = model_of(R"(g (float[3] h0) => (float[3] last) { xs = Identity (h2)
    last = Loop (two, _, h0) <body = b (int64 i, bool c, float[3] h) => (bool c2, float[3] h2) {
      c2 = Identity (c) x = Gather (xs, i) h2 = Add (h, x) }> })",
                                    {{"two", int64(2)}});
  CHECK_SAYS(refusal(model, {.simplify = true}), "'h2' is read outside the subgraph");
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
