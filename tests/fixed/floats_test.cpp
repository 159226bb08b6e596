// The rewrites that come before the rounding must compute what the model did.

#include "src/fixed/floats/floats.hpp"

#include "tests/support/calls.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

NamedTensors some_constants() {
  return {{"zero", scalar(Type::float32, 0)},
          {"tiny", scalar(Type::float32, 1e-3)},
          {"third", scalar(Type::float32, 0.3)},
          {"two", scalar(Type::float32, 2)},
          {"ten", scalar(Type::float32, 10)},
          {"minus", scalar(Type::float32, -0.5)},
          {"M", normal({4, 5})},
          {"L", normal({2, 3})},
          {"column", normal({4})},
          {"bias", normal({5})},
          {"rows", normal({3, 5})}};
}

/// From a and b, which are [2, 3, 4], and m, which is [3, 4].
ModelProto rewritten(const std::string& nodes, const std::function<void(Editor&)>& rewrite) {
  INFO(nodes);
  const ModelProto model = short_model(
      fmt::format("(float[2,3,4] a, float[2,3,4] b, float[3,4] m) => (float Y) {{ {} }}", nodes), some_constants());
  ModelProto result = edited(model, rewrite);
  NamedTensors feeds = random_feeds(model);
  // One row of both is silent.
  for (const char* name : {"a", "b"}) {
    feeds.at(name) = concat({normal({2, 2, 4}, 3), scalar(Type::float32, 0).broadcast({2, 1, 4})}, 1);
  }
  check_close(run(result, feeds), run(model, feeds));
  return result;
}

bool squares_an_input(const ModelProto& model) {
  return any_node(model.graph().node(), [](const NodeProto& node) {
    return (node.input(0) == "a" || node.input(0) == "b") && !is_op(node, "Abs");
  });
}

TEST_CASE("a root or a logarithm of squares is computed without them") {
  const std::string squares = "aa = Mul (a, a) bb = Pow (b, two) ";
  for (const std::string nodes : {"s = Add (aa, bb) Y = Sqrt (s)", "s = Add (aa, bb) t = Add (tiny, s) Y = Log (t)",
                                  "s = Add (aa, bb) Y = Pow (s, third)", "s = Add (aa, tiny) Y = Pow (s, minus)",
                                  "s = Add (aa, bb) t = Clip (s, tiny) u = Transpose (t) v = Div (u, ten) Y = Sqrt (v)",
                                  "s = ReduceMean <axes = [0, 2]> (aa) t = Add (s, tiny) Y = Sqrt (t)",
                                  "t = Add (aa, bb) s = ReduceSum <keepdims = 0> (t, {-1, 0}) Y = Sqrt (s)"}) {
    for (const bool has_reduce_max : {true, false}) {
      const ModelProto result = rewritten(squares + nodes, [&](Editor& editor) {
        editor.spare_nothing();
        fixed::avoid_squares_under_roots(editor, has_reduce_max);
      });
      CHECK_FALSE(squares_an_input(result));
      CHECK((has_reduce_max || count(result, "ReduceMax") == 0));
    }
  }
}

TEST_CASE("the root of a power is one exponential, and a root of anything else stays") {
  const auto rewrite = [](Editor& editor) { fixed::avoid_squares_under_roots(editor, true); };
  CHECK(op_types(rewritten("p = Pow (ten, a) Y = Sqrt (p)", rewrite).graph()) == "Mul Exp");
  CHECK(op_types(rewritten("aa = Mul (a, a) r = Relu (b) s = Add (aa, r) Y = Sqrt (s)", rewrite).graph()) ==
        "Mul Relu Add Sqrt");
  CHECK(op_types(rewritten("e = Exp (a) s = Add (e, two) Y = Log (s)", rewrite).graph()) == "Exp Add Log");
}

TEST_CASE("a product with a constant matrix becomes a Gemm whose third operand is a bias or absent") {
  for (const auto& [nodes, wanted] : std::vector<std::pair<std::string, std::string>>{
           {"p = MatMul (a, M) Y = Add (bias, p)", "Reshape Gemm Reshape"},
           {"p = MatMul (m, M) Y = Add (p, two)", "Gemm"},
           {"p = MatMul (m, M) Y = Add (p, rows)", "Gemm Add"},
           {"p = MatMul (m, M) q = Add (p, bias) Y = Mul (p, q)", "Gemm Add Mul"},
           {"p = MatMul (m, M) Y = Gemm (m, M, p)", "Gemm Gemm Add"},
           {"Y = Gemm (m, M, rows)", "Gemm Add"},
           {"x = Slice (m, {0}, {3}, {1}) flag = Slice (m, {3}, {4}, {1}) c = Concat <axis = 1> (x, flag) Y = Gemm (c, "
            "M, bias)",
            "Slice Slice Reshape Gemm Reshape Mul Add"},
           {"Y = MatMul (L, m)", "Transpose Gemm Transpose"},
           {"Y = MatMul (m, column)", "Gemm Squeeze"}}) {
    CHECK(op_types(rewritten(nodes, fixed::write_products_as_gemms).graph()) == wanted);
  }
}

TEST_CASE("no reciprocal of an activation is kept, and no constant divisor") {
  for (const auto& [nodes, wanted] : std::vector<std::pair<std::string, std::string>>{
           {"d = Exp (b) r = Reciprocal (d) Y = Mul (r, a)", "Exp Div"},
           {"d = Exp (b) r = Div (two, d) Y = Mul (a, r)", "Exp Div Mul"},
           {"d = Exp (b) r = Pow (d, minus) k = Mul (r, column) Y = Mul (a, k)", "Exp Pow Div Mul"},
           {"Y = Div (a, column)", "Mul"},
           {"p = Softmax <axis = 1> (a) Y = Log (p)", "LogSoftmax"}}) {
    CHECK(op_types(rewritten(nodes, fixed::choose_forms_of_quotients).graph()) == wanted);
  }
}

TEST_CASE("a divisor gets a floor only if it cannot be negative") {
  for (const auto& [nodes, wanted] : std::vector<std::pair<std::string, std::string>>{
           {"r = Abs (b) d = Add (r, tiny) Y = Div (a, d)", "Abs Add Max Div"},
           {"d = Add (b, third) Y = Div (a, d)", "Add Div"},
           {"d = Max (b, tiny) Y = Log (d)", "Max Log"},
           {"e = Exp (a) d = Sub (e, minus) Y = Log (d)", "Exp Sub Max Log"},
           {"e = Exp (a) d = Sub (e, minus) Y = Sqrt (d)", "Exp Sub Relu Sqrt"},
           {"e = Exp (a) d = Sub (e, minus) p = Pow (d, third) Y = Div (b, p)", "Exp Sub Relu Pow Max Div"}}) {
    CHECK(op_types(rewritten(nodes, fixed::guard_divisors_and_roots).graph()) == wanted);
  }
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
