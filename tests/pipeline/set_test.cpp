#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

ModelProto switched() {
  return model_of(R"(g (float[T,N,3] X, int32[N] lengths, float[1,2,4] h0, bool negate) => (float[T,1,N,4] Y) {
    y = GRU <hidden_size = 4> (X, W, R, B, lengths, h0)
    Y = If (negate) <then_branch = a () => (float[T,1,N,4] p) { p = Neg (y) },
                     else_branch = b () => (float[T,1,N,4] q) { q = Abs (y) }> })",
                  weights("GRU", 3, 4));
}

TEST_CASE("an input that is set becomes a constant") {
  const ModelProto model = switched();
  const Options options{.verify = can_verify(), .set = {{"lengths", "2, 1"}, {"h0", "-0.5"}, {"negate", "true"}}};
  const Converted result = checked(model, options);
  CHECK(names_of(result.model.graph().input()) == std::vector<std::string>{"X"});
  CHECK(result.model.graph().input(0).type().tensor_type().shape().dim(1).dim_value() == 2);
  CHECK(count(result.model, "If") == 0);
  const NamedTensors feeds{{"X", normal({5, 2, 3})},
                           {"lengths", int32s({2, 1})},
                           {"h0", scalar(Type::float32, -0.5).broadcast({1, 2, 4})},
                           {"negate", scalar(Type::boolean, 1)}};
  check_close(run(result.model, feeds), run(model, feeds));
  if (!has_runtime()) return;
  CompareOptions given{.set = options.set};
  CHECK(compared(model, result.model, given).passed);
  given.set["negate"] = "false";
  CHECK(!compared(model, result.model, given).passed);
}

TEST_CASE("a value that does not fit its input is refused") {
  const auto refusal_of = [](const std::string& name, const std::string& text) {
    return refusal(switched(), {.set = {{name, text}}});
  };
  CHECK_SAYS(refusal_of("length", "1"), "no input 'length'; it has 'X', 'h0'");
  CHECK_SAYS(refusal_of("lengths", "1.5"), "'1.5' is no int32");
  CHECK_SAYS(refusal_of("lengths", "3000000000"), "does not fit int32");
  CHECK_SAYS(refusal_of("lengths", ""), "no value");
  CHECK_SAYS(refusal_of("negate", "2"), "does not fit bool");
  CHECK_SAYS(refusal_of("h0", "1e39"), "does not fit float32");
  CHECK_SAYS(refusal_of("h0", "1,2"), "it is [1, 2, 4], and 2 values are given");
  CHECK_SAYS(refusal_of("X", "0"), "add --shape");
}

TEST_CASE("sizes must also fit a branch inside a function") {
  const ModelProto model =
      model_of(R"(g (float[1,K] X, bool wide) => (float[1,2] Y) { Y = local.pick (X, wide, six, three) }
    <domain: "local", opset_import: ["" : 17]> pick (x, flag, u, v) => (y) {
      y = If (flag) <then_branch = a () => (float[1,2] p) { p = MatMul (x, u) },
                     else_branch = b () => (float[1,2] q) { q = MatMul (x, v) }> })",
               {{"six", normal({6, 2})}, {"three", normal({3, 2})}});
  CHECK_SAYS(refusal(model, {.dims = {{"K", 6}}, .simplify = true}), "--set wide=true");
}

TEST_CASE("sizes that only one branch takes ask for the input that picks it") {
  const ModelProto model = model_of(R"(g (float[1,K] X, bool wide) => (float[1,2] Y) {
    Y = If (wide) <then_branch = a () => (float[1,2] p) { p = MatMul (X, six) },
                   else_branch = b () => (float[1,2] q) { q = MatMul (X, three) }> })",
                                    {{"six", normal({6, 2})}, {"three", normal({3, 2})}});
  CHECK_SAYS(refusal(model, {.dims = {{"K", 6}}}), "--set wide=true");
  agreeing(model, {{"X", normal({1, 6})}, {"wide", scalar(Type::boolean, 1)}},
           {.dims = {{"K", 6}}, .set = {{"wide", "1"}}});
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
