#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

ModelProto simplified(const ModelProto& model, const NamedTensors& feeds) {
  return agreeing(model, feeds, {.simplify = true}).model;
}

TEST_CASE("chains of Reshapes and Transposes become one node, or none") {
  const NamedTensors constants{{"one", int_list({1})}, {"flat", int_list({0, -1})}};
  const NamedTensors feeds{{"X", normal({5, 2, 3})}};
  const auto left_of = [&](const std::string& type, const std::string& nodes) {
    return op_types(
        simplified(model_of(fmt::format("g (float[T,2,3] X) => ({} Y) {{ {} Y = Abs (b) }}", type, nodes), constants),
                   feeds)
            .graph());
  };
  CHECK(left_of("float[T,2,3]", "a = Unsqueeze (X, one) b = Squeeze (a, one)") == "Abs");
  CHECK(left_of("float[T,6]", "a = Unsqueeze (X, one) b = Reshape (a, flat)") == "Reshape Abs");
  CHECK(left_of("float[T,2,3]", "a = Transpose <perm = [1, 2, 0]> (X) b = Transpose <perm = [2, 0, 1]> (a)") == "Abs");
  CHECK(left_of("float[3,T,2]", "a = Transpose <perm = [1, 2, 0]> (X) b = Transpose <perm = [1, 2, 0]> (a)") ==
        "Transpose Abs");
}

TEST_CASE("a CumSum over one place goes, unless it leaves that place out") {
  for (const int exclusive : {0, 1}) {
    const ModelProto model = model_of(
        fmt::format("g (float[T,1] X) => (float[T,1] Y) {{ s = CumSum <exclusive = {}> (X, one) Y = Abs (s) }}",
                    exclusive),
        {{"one", int64(1)}});
    CHECK(count(simplified(model, {{"X", normal({5, 1})}}), "CumSum") == exclusive);
  }
}

TEST_CASE("a size that is computed twice is computed once") {
  const ModelProto model = model_of(R"(g (float[T,3] X) => (float[T,3] Y) {
    s = Shape (X) a = ConstantOfShape (s) x = Abs (X) t = Shape (x) b = Expand (k, t) c = Sub (a, b) Y = Mul (c, x) })",
                                    {{"k", normal({1})}});
  CHECK(count(simplified(model, {{"X", normal({5, 3})}}), "Shape") == 1);
}

TEST_CASE("two dimensions of one name may still differ in size") {
  const ModelProto model = model_of("g (float[T] A, float[T] B) => (float[M] Y) { s = Shape (B) Y = Expand (A, s) }");
  simplified(model, {{"A", normal({1})}, {"B", normal({4})}});
}

TEST_CASE("a Slice of a dynamic axis stays at every opset") {
  for (const int opset : {10, 11}) {
    const ModelProto model = model_of("g (float[T,4] X) => (float[M,4] Y) { x = Slice (X, start, end) Y = Exp (x) }",
                                      {{"start", int_list({0})}, {"end", int_list({2})}}, opset);
    CHECK(count(simplified(model, {{"X", normal({5, 4})}}), "Slice") == 1);
  }
}

TEST_CASE("a Reshape still takes an empty batch") {
  const ModelProto model = model_of(R"(g (float[N,K,4] X) => (float[N,M] Y) {
    s = Shape (X) n = Gather (s, zero) k = Gather (s, one) m = Mul (k, four) t = Concat <axis = 0> (n, m) Y = Reshape (X, t) })",
                                    {{"zero", int_list({0})}, {"one", int_list({1})}, {"four", int_list({4})}});
  // With all optimizations, ONNX Runtime itself puts a -1 there.
  const NamedLists outputs =
      run_lists(checked(model, {.simplify = true}).model, {{"X", normal({0, 3, 4})}}, Optimization::none);
  if (has_runtime()) CHECK(outputs.at("Y").at(0).shape() == Shape{0, 12});
}

TEST_CASE("float16 arithmetic is folded only where it is exact") {
  const auto left_of = [](double number) {
    const ModelProto model =
        model_of("g () => (float16 Y) { s = Mul (k, k) Y = Sqrt (s) }", {{"k", scalar(Type::float16, number)}});
    return op_types(checked(model, {.simplify = true}).model.graph());
  };
  CHECK(left_of(3) == "Identity");
  CHECK(left_of(300) == "Mul Sqrt");
}

TEST_CASE("a body's own name does not capture a value from around it") {
  const ModelProto model = model_of(R"(g (float[3] x, float[4,3] S) => (float[3] Y) {
    copy = Identity (x)
    Y = Scan (k, S) <num_scan_inputs = 1, body = b (float[3] x, float[3] s) => (float[3] next) {
      p = Mul (x, s) next = Add (p, copy) }> })",
                                    {{"k", normal({3})}});
  CHECK(count(simplified(model, {{"x", normal({3})}, {"S", normal({4, 3})}}), "Identity") == 0);
}

TEST_CASE("a branch that arithmetic decides gives way") {
  const ModelProto model = model_of(R"(g (float[2,3] X) => (float[2,3] Y) {
    s = Size (X) f = Cast <to = 1> (s) r = Sqrt (f) c = Less (r, limit)
    Y = If (c) <then_branch = a () => (float[2,3] p) { p = Neg (X) }, else_branch = b () => (float[2,3] q) { q = Abs (X) }> })",
                                    {{"limit", scalar(Type::float32, 2.5)}});
  CHECK(op_types(simplified(model, {{"X", normal({2, 3})}}).graph()) == "Neg");
}

TEST_CASE("the parts of a sequence are read from the tensor itself") {
  const ModelProto model = model_of(R"(g (float[2,5] X) => (float[2,2] A, float[2,1] B, float[5] C) {
    parts = SplitToSequence <axis = 1> (X, two) A = SequenceAt (parts, one) B = SequenceAt (parts, two)
    rows = SplitToSequence <keepdims = 0> (X) C = SequenceAt (rows, one) })",
                                    {{"one", int64(1)}, {"two", int64(2)}});
  CHECK(op_types(simplified(model, {{"X", normal({2, 5})}}).graph()) == "Slice Slice Gather");
}

TEST_CASE("simplifying does not make a model larger") {
  const auto growth_of = [](const std::string& nodes, const Tensor& weights) {
    const ModelProto model = model_of(
        "g (float[1,300] X) => (float[M,300] Y) {" + nodes + "}",
        {{"w", weights}, {"k", scalar(Type::float32, 0.01)}, {"many", int_list({400, 1})}, {"one", int_list({1})}});
    return static_cast<double>(checked(model, {.simplify = true}).model.ByteSizeLong()) /
           static_cast<double>(model.ByteSizeLong());
  };
  const Tensor square = normal({300, 300});
  CHECK(growth_of("t = Transpose (w) f = Cast <to = 1> (t) Y = MatMul (X, f)", cast(square, Type::float16)) < 1.01);
  CHECK(growth_of("f = Cast <to = 1> (w) m = Mul (f, k) Y = MatMul (X, m)", cast(square, Type::int8)) < 1.01);
  CHECK(growth_of("f = DequantizeLinear (w, k) Y = Add (X, f)", cast(square, Type::int8)) < 1.01);
  CHECK(growth_of("t = Transpose (w) a = MatMul (X, t) Y = MatMul (a, w)", square) < 1.01);
  CHECK(growth_of("t = Tile (w, many) Y = Add (X, t)", normal({1, 300})) < 1.01);
  CHECK(growth_of("t = Transpose (w) p = MatMul (t, w) Y = Add (X, p)", normal({1, 300})) < 2);
}

TEST_CASE("a random draw and a default stay, and what nobody reads goes") {
  const ModelProto model = model_of(R"(g (float[2] k) => (float[2] A, float[2] B) {
    A = Neg (k) B = RandomUniformLike (c) unread = Abs (k) })",
                                    {{"k", normal({2})}, {"c", normal({2})}});
  CHECK(op_types(checked(model, {.simplify = true}).model.graph()) == "Neg RandomUniformLike");
}

TEST_CASE("integer arithmetic is folded exactly, or not at all") {
  constexpr int64_t kLarge = (int64_t{1} << 62) + 1;
  const auto folded = [](const std::string& op, int64_t a, int64_t b) {
    const ModelProto model =
        model_of("g () => (int64 Y) { Y = " + op + " (a, b) }", {{"a", int64(a)}, {"b", int64(b)}});
    const ModelProto result = checked(model, {.simplify = true}).model;
    return count(result, op) == 0 ? std::optional(to_ints(from_proto(result.graph().initializer(0)))[0]) : std::nullopt;
  };
  CHECK(folded("Sub", kLarge, 2) == kLarge - 2);
  CHECK(folded("Div", -7, 2) == -3);
  CHECK(folded("Mod", -7, 2) == 1);
  CHECK(folded("Div", std::numeric_limits<int64_t>::max(), kLarge - 1) == 1);
  CHECK(!folded("Mul", kLarge, 2));
  CHECK(!folded("Div", 1, 0));
}

TEST_CASE("a folded Range has as many elements as in its own type") {
  for (const auto& [limit, delta] : {std::pair(0.6, 0.25), std::pair(1.1, 1.0)}) {
    const auto number = [](double value) { return scalar(Type::float32, value); };
    const ModelProto model =
        model_of("g (float[1] X) => (float[K] Y) { r = Range (start, limit, delta) Y = Add (X, r) }",
                 {{"start", number(0.1)}, {"limit", number(limit)}, {"delta", number(delta)}});
    CHECK(count(simplified(model, {{"X", normal({1})}}), "Range") == 0);
  }
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
