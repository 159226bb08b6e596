#include "onnx_rewrite/analysis/scope.hpp"
#include "onnx_rewrite/file/load.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

void check_folds_as_it_runs(const std::string& nodes, const NamedTensors& constants) {
  INFO(nodes);
  const ModelProto proto = model_of("g () => (float[] y) {" + nodes + "}", constants);
  Model model = parse_model(proto.SerializeAsString());
  Editor editor(model);
  const std::optional<Tensor> folded = Scope(editor).constant("y");
  CHECK(folded);
  if (folded) check_close({{"y", *folded}}, run(proto, {}), 0);
}

TEST_CASE("folding gives what ONNX Runtime computes") {
  const NamedTensors constants{{"x", normal({6, 1, 50})},        {"z", normal({3, 1})},
                               {"one", int_list({1})},           {"picks", int_tensor({-1, 0, 2, 2}, {2, 2})},
                               {"shape", int_list({0, 10, -1})}, {"sizes", int_list({20, 30})},
                               {"wide", int_list({2, 1, 4})}};
  for (const char* nodes :
       {"y = Transpose (x)", "t = Transpose <perm = [2, 0, 1]> (x) y = Reshape (t, one_row)", "y = Reshape (x, shape)",
        "y = Squeeze (x)", "y = Squeeze (x, one)", "y = Unsqueeze (x, one)", "a, b, y = Split (x)",
        "a, y = Split <axis = -1> (x, sizes)", "y = Concat <axis = 1> (x, x)", "y = Gather <axis = 2> (x, picks)",
        "y = Expand (z, wide)", "y = Add (x, z)", "h = Cast <to = 10> (x) n = Identity (h) y = Cast <to = 1> (n)",
        "y = ConstantOfShape <value = float[1] {2.5}> (wide)"}) {
    check_folds_as_it_runs(fmt::format("one_row = Constant <value_ints = [1, -1]> () {}", nodes), constants);
  }
}

TEST_CASE("random slices fold to what ONNX Runtime computes") {
  for (int trial = 0; trial < 200; ++trial) {
    const auto bound = [] { return int_list({chance(0.15) ? one_of<int64_t>({-1000, 1000}) : between(-7, 7)}); };
    check_folds_as_it_runs("t = Transpose (x) y = Slice (t, start, end, axis, step)",
                           {{"x", normal({5, 6, 11})},
                            {"start", bound()},
                            {"end", bound()},
                            {"axis", int_list({between(-3, 2)})},
                            {"step", int_list({one_of<int64_t>({-3, -1, 1, 1, 2, 100})})}});
  }
}

TEST_CASE("sizes are followed through computed shapes") {
  Model model = parse_model(model_of(R"(g (float[N,6,T] x) => (float[] y) {
    shape = Shape (x)
    n = Gather (shape, zero)
    t = Gather (shape, two)
    wanted = Concat <axis = 0> (t, n, two, open)
    y = Reshape (x, wanted) })",
                                     {{"zero", int_list({0})}, {"two", int_list({2})}, {"open", int_list({-1})}})
                                .SerializeAsString());
  Editor editor(model);
  Scope scope(editor);
  const Fact x = scope.fact("x");
  CHECK(x.dim(0) != x.dim(2));
  CHECK(scope.fact("y").shape == Sizes{x.dim(2), x.dim(0), 2, 3});
}

TEST_CASE("sums and products of sizes survive a Reshape and its inverse") {
  edited(model_of(R"(g (float[N,T,6] x, float[N,2,6] history) => (float[N,U,6] y) {
    longer = Concat <axis = 1> (history, x)
    rows = Reshape (longer, any_by_six)
    pairs = Reshape (x, keep_any_twelve)
    shape = Shape (longer)
    n = Gather (shape, zero)
    wanted = Concat <axis = 0> (n, any_by_six)
    y = Reshape (rows, wanted)
    less = Sub (shape, one)
    shrunk = Reshape (x, less) })",
                  {{"zero", int_list({0})},
                   {"one", int_list({1})},
                   {"any_by_six", int_list({-1, 6})},
                   {"keep_any_twelve", int_list({0, -1, 12})}}),
         [](Editor& editor) {
           Scope scope(editor);
           const Size n = scope.fact("x").dim(0);
           const Size t = scope.fact("x").dim(1);
           CHECK(scope.fact("rows").shape == Sizes{n * (t + 2), 6});
           CHECK(scope.fact("pairs").shape == Sizes{n, t.divided_exactly(2), 12});
           CHECK(scope.fact("y").shape == Sizes{n, t + 2, 6});
           // N - 1 may be 0, which in a Reshape means "as before".
           CHECK(scope.fact("shrunk").dim(0).symbols() != Sizes{n});
         });
}

TEST_CASE("folding runs out on large results only, and only for one pass") {
  edited(model_of("g (float[1] x) => (float[1] y) { y = Neg (x) }"), [](Editor& editor) {
    constexpr int64_t kLarge = 40 << 20;
    CHECK(editor.reserve_folding_bytes(kLarge));
    CHECK_FALSE(editor.reserve_folding_bytes(kLarge));
    int64_t granted = 0;
    while (granted < 100'000 && editor.reserve_folding_bytes(2048)) ++granted;
    CHECK(granted == 100'000);
    const Scope next_pass(editor);
    CHECK(editor.reserve_folding_bytes(kLarge));
  });
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
