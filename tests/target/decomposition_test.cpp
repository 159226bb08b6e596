// Decompositions that are equal on paper, and could differ in floating point or on an input that is an error.

#include <cmath>

#include "tests/support/target_file.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

TEST_CASE("a tiny activation keeps its digits where a later node magnifies it") {
  const TargetFile file;
  const Options options = file.holding(
      R"({"operators": ["Abs", "Add", "Div", "Exp", "Log", "Max", "Min", "Mul", "Neg", "Relu", "Sqrt", "Sub", "Tanh"]})");
  const NamedTensors feeds{{"X", real_tensor(Type::float32, {-15, -9, -1, 12}, {4})}};
  for (const char* op : {"Sigmoid", "Softplus"}) {
    for (const char* after : {"Y = Log (a)", "b = Mul (a, large) Y = Tanh (b)", "b = Sqrt (a) Y = Log (b)"}) {
      const ModelProto model = model_of(fmt::format("g (float[4] X) => (float[4] Y) {{ a = {} (X) {} }}", op, after),
                                        {{"large", scalar(Type::float32, 1e6)}});
      const ModelProto result = checked(model, options).model;
      CHECK(count(result, op) == 0);
      if (!has_runtime()) continue;
      std::vector<double> wanted;
      for (const double x : to_reals(feeds.at("X"))) {
        const double a = op == std::string("Sigmoid") ? 1 / (1 + std::exp(-x)) : std::log1p(std::exp(x));
        const double logarithm = std::log(a) / (after[0] == 'Y' ? 1 : 2);
        wanted.push_back(count(model, "Mul") > 0 ? std::tanh(a * 1e6) : logarithm);
      }
      check_close(run(result, feeds), {{"Y", real_tensor(Type::float32, wanted, {4})}});
    }
  }
}

TEST_CASE("a Tanh is not made from a Sigmoid if its error would grow") {
  const TargetFile file;
  const Options options = file.holding(
      R"({"operators": ["Add", "Div", "Less", "Log", "MatMul", "Mul", "Neg", "Sigmoid", "Sub", "Where"]})");
  const auto followed_by = [](const std::string& nodes) {
    return model_of("g (float[2] X) => (float[2] Y) { a = Tanh (X) b = Neg (a) " + nodes + " }",
                    {{"large", scalar(Type::float32, 1e5)},
                     {"small", scalar(Type::float32, 1e-5)},
                     {"W", real_tensor(Type::float32, {1, -2e5, 3, 4}, {2, 2})}});
  };
  agreeing(followed_by("Y = Mul (b, small)"), {{"X", normal({2})}}, options);
  for (const char* nodes : {"Y = Mul (large, b)", "Y = Div (b, small)", "Y = Div (X, b)", "Y = Div (b, X)",
                            "Y = Log (b)", "Y = MatMul (b, W)", "c = Less (b, small) Y = Where (c, X, large)"}) {
    CHECK_SAYS(refusal(followed_by(nodes), options), "Tanh (1 node)");
  }
}

TEST_CASE("a Div stays if its divisor has no reciprocal") {
  const TargetFile file;
  for (const double divisor : {3e-40, 3e38}) {
    const ModelProto model =
        model_of("g (float[2] X) => (float[2] Y) { Y = Div (X, k) }", {{"k", scalar(Type::float32, divisor)}});
    CHECK_SAYS(refusal(model, file.with("")), "Div (1 node)");
  }
}

TEST_CASE("an Einsum with an ellipsis or an implicit output becomes a MatMul") {
  const TargetFile file;
  const Options options = file.holding(R"({"operators": ["MatMul", "Reshape", "Transpose"]})");
  for (const char* equation : {"...ij,...kj->...ki", "...ij,...kj", "zba,zca->zbc"}) {
    CAPTURE(equation);
    const ModelProto model = model_of(
        fmt::format(R"(g (float[2,3,4] X) => (float[2,3,3] Y) {{ Y = Einsum <equation = "{}"> (X, k) }})", equation),
        {{"k", normal({2, 3, 4})}});
    CHECK(count(agreeing(model, {{"X", normal({2, 3, 4})}}, options).model, "MatMul") == 1);
  }
}

TEST_CASE("an integer Gemm stays if its factor is a fraction") {
  const ModelProto model = model_of("g (int64[1,2] X) => (int64[1,2] Y) { Y = Gemm <alpha = 1.5> (X, k) }",
                                    {{"k", int_tensor({1, 2, 3, 4}, {2, 2})}});
  CHECK_SAYS(refusal(model, TargetFile().with("")), "Gemm (1 node)");
}

TEST_CASE("a dilated pool that rounds up needs no pad as long as its kernel") {
  const ModelProto model = model_of(
      "g (float[1,2,10] X) => (float[1,2,3] Y) { Y = MaxPool <kernel_shape = [2], dilations = [4], strides = [4], "
      "ceil_mode = 1> (X) }");
  const Converted result = agreeing(model, {{"X", normal({1, 2, 10})}}, {.target = "openvino"});
  CHECK(int_attribute(first(result.model, "MaxPool"), "ceil_mode", 0) == 0);
}

TEST_CASE("a Gather that became a Slice still fails past the end") {
  const ModelProto model =
      model_of("g (float[T,2] X) => (float[2,2] Y) { Y = Gather (X, rows) }", {{"rows", int_list({3, 4})}});
  const ModelProto result = agreeing(model, {{"X", normal({6, 2})}}, TargetFile().with("")).model;
  CHECK(count(result, "Gather") == 0);
  if (has_runtime()) CHECK_THROWS_AS(run(result, {{"X", normal({4, 2})}}), InputError);
}

TEST_CASE("a decomposition is judged with the readers that it will have") {
  const ModelProto model =
      model_of("g (float[2,3] X, float[3,2] Z) => (float[2,2] Y) { p = MatMul (X, Z) Y = Relu (p) }");
  const Converted result = agreeing(model, {{"X", normal({2, 3})}, {"Z", normal({3, 2})}}, {.target = "opencv4"});
  CHECK(op_types(result.model.graph()) == "MatMul Reshape Relu");
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
