// Freeing a batch that was traced at 1. --rand-seed=N gives other cases.

#include <regex>

#include "onnx_rewrite/analysis/fact.hpp"
#include "tests/support/chunks.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

const Options kFreeBatch{.keep = {"GRU"}, .shapes = {{"X", {"N", 4, 6}}}};

/// From X [1, 4, 6] to Y.
ModelProto of_one_row(const std::string& nodes, int opset = 17) {
  static const NamedTensors constants = weights("GRU", 4, 4,
                                                {{"square", normal({6, 6})},
                                                 {"wide", normal({24, 24}, 0.2)},
                                                 {"mixer", normal({4, 4})},
                                                 {"K", normal({4, 4, 3})},
                                                 {"row", normal({6})},
                                                 {"four", normal({4})},
                                                 {"start", normal({1, 1, 4})},
                                                 {"table", normal({6, 4, 6})}});
  return along_time(nodes, "6", constants, opset, 1);
}

/// Checks that the result gives each row what the original gives it alone.
Converted check_rows(const ModelProto& model, const Options& options = kFreeBatch) {
  Converted result = checked(model, options);
  if (!has_runtime()) return result;
  const Tensor all = normal({3, 4, 6}, 1);
  const Tensor actual = run(result.model, {{"X", all}}).at("Y");
  const int64_t axis = result.report.freed.at(0).outputs.at("Y");
  REQUIRE(actual.shape().at(axis) == 3);
  for (int64_t row = 0; row < 3; ++row) {
    const Tensor expected = tensors_in(run_lists(model, {{"X", all.slice(0, row, 1)}}, Optimization::none)).at("Y");
    CHECK(difference(actual.slice(axis, row, 1).reshaped(expected.shape()), expected) < 1e-4);
  }
  CHECK(declared_fact(result.model.graph().output(0)).rank() == actual.rank());
  CHECK(count(result.model, "Scan") + count(result.model, "Loop") == count(model, "Scan") + count(model, "Loop"));
  return result;
}

/// Each goes from I to O, both [1, 4, 6]. Most would mix the rows if a batch simply took the place of the 1.
const std::vector<std::string> kBlocks{
    "m = ReduceMean <keepdims = 0> (I) O = Sub (I, m)",
    "p = Softmax <axis = 0> (I) O = Mul (p, I)",
    "f = Reshape (I, {24}) m = MatMul (f, wide) O = Reshape (m, {1, 4, 6})",
    "f = Flatten <axis = 0> (I) m = Gemm <transB = 1, alpha = 0.5> (f, wide) O = Reshape (m, {-1, 4, 6})",
    "r = Gather (I, {=0}) m = MatMul (mixer, r) O = Unsqueeze (m, {0})",
    "r = Squeeze (I) a = Gemm <transB = 1> (r, r) p = Softmax (a) m = MatMul (p, r) O = Reshape (m, {1, 4, 6})",
    "r = Squeeze (I) m = Gemm <transA = 1> (mixer, r, row) O = Expand (m, {1, 4, 6})",
    "O = Conv <pads = [1, 1]> (I, K)",
    R"(r = Squeeze (I) a = ArgMax <axis = 0, keepdims = 0> (r) u = Unsqueeze (a, {1}) g = GatherND (r, u)
       O = MatMul (I, g))",
    "O = InstanceNormalization <epsilon = 0.1> (I, four, four)",
    "O = LayerNormalization <axis = 2, epsilon = 0.1> (I, row)",
    "c = Concat <axis = 0> (I, table) s = CumSum (c, {=0}) O = Slice (s, {2}, {3})",
    "t = Tile (I, {2, 1, 1}) a, b = Split (t) O = Max (a, b, row)",
    "p = Pad <mode = \"edge\"> (I, {1, 1, 1, 0, 0, 0}) O = Slice (p, {0, 0, 0}, {1, 4, 6})",
    "r = Squeeze (I) u = Trilu (r) O = Unsqueeze (u, {0})",
    "e = Einsum <equation = \"abc,abc->\"> (I, I) t = Tanh (e) O = Mul (I, t)",
    "f = Reshape (I, {-1}) at = ArgMax <keepdims = 0> (f) top = Gather (f, at) O = Sub (I, top)",
    "at = ArgMax <axis = 2> (I) top = GatherElements <axis = 2> (I, at) O = Sub (I, top)",
    "s = Shape (I) n = ReduceSum (s) k = Cast <to = 1> (n) O = Div (I, k)",
    "u = Resize (I, _, _, {1, 4, 12}) O = AveragePool <kernel_shape = [2], strides = [2]> (u)",
    R"(t = Transpose <perm = [2, 0, 1]> (I) y = GRU <hidden_size = 4> (t, W, R, B, _, start)
       r = Reshape (y, {1, 6, 4}) O = Transpose <perm = [0, 2, 1]> (r))"};

TEST_CASE("rows never mix in any chain of blocks") {
  for (int round = 0; round < std::ssize(kBlocks) + cases(60); ++round) {
    std::string text = "v0 = Identity (X)\n";
    const int64_t blocks = round < std::ssize(kBlocks) ? 1 : between(2, 4);
    for (int64_t at = 0; at < blocks; ++at) {
      std::string block = round < std::ssize(kBlocks) ? kBlocks[round] : one_of(kBlocks);
      block = std::regex_replace(block, std::regex(R"(\b([a-z]|at|top)\b(?=[,)]| = [A-Z])(?!,abc))"),
                                 fmt::format("$1_{}", at));
      block = std::regex_replace(block, std::regex(R"(\bI\b)"), fmt::format("v{}", at));
      text += std::regex_replace(block, std::regex(R"(\bO\b)"), fmt::format("v{}", at + 1)) + "\n";
    }
    INFO(text);
    const Converted result = check_rows(of_one_row(text + fmt::format("Y = Identity (v{})", blocks)));
    CHECK(result.report.freed.at(0).outputs.at("Y") == 0);
  }
}

TEST_CASE("a model that takes a batch as it stands keeps its nodes") {
  const ModelProto model = of_one_row("c = Conv (X, K) r = Relu (c) Y = Softmax <axis = 1> (r)");
  CHECK(op_types(check_rows(model).model.graph()) == "Conv Relu Softmax");
}

TEST_CASE("the rows come out where the batch flows to, or on a new first axis") {
  const auto axis_of = [](const std::string& nodes) {
    return check_rows(of_one_row(nodes)).report.freed.at(0).outputs.at("Y");
  };
  CHECK(axis_of("t = Transpose <perm = [2, 0, 1]> (X) Y = GRU <hidden_size = 4> (t, W, R)") == 2);
  CHECK(axis_of("r = Reshape (X, {4, 6}) m = MatMul (r, square) Y = Reshape (m, {4, 1, 6})") == 1);
  CHECK(axis_of("Y = ReduceMax <keepdims = 0> (X)") == 0);
  CHECK_SAYS(check_rows(of_one_row("Y = Squeeze (X)")).warnings(), "gets a new first one");
}

TEST_CASE("a Resize to a size takes the rows when the length is freed too") {
  const ModelProto model = of_one_row("Y = Resize (X, _, _, {1, 4, 12})");
  const Converted result = check_rows(model, {.shapes = {{"X", {"N", 4, "T"}}}});
  CHECK(declared_fact(result.model.graph().output(0)).rank() == 3);
}

TEST_CASE("the bodies of Scans and Loops and the branches of an If get the rows") {
  check_rows(of_one_row(R"(Y, all = Scan (four, X) <num_scan_inputs = 1, scan_input_axes = [2],
      body = b (float[4] h, float[1,4] x) => (float[4] h2, float[4] y) {
        total = ReduceSum <keepdims = 0> (x) s = Add (h, total) h2 = Sin (s) y = Neg (h2) }>)"));
  check_rows(
      of_one_row(R"(Y = Loop ({=3}, _, X) <body = b (int64 i, bool go, float[1,4,6] h) => (bool on, float[1,4,6] h2) {
      on = Identity (go) m = ReduceMean (h) s = Sub (h, m) h2 = Tanh (s) }>)"));
}

TEST_CASE("what differs from row to row in how it runs is refused with its node") {
  const auto refused = [](const std::string& nodes) { return refusal(of_one_row(nodes), kFreeBatch); };
  CHECK_SAYS(refused(R"(m = ReduceMax <keepdims = 0> (X) is = Cast <to = 9> (m)
      Y = If (is) <then_branch = t () => (float[1,4,6] a) { a = Neg (X) }, else_branch = e () => (float[1,4,6] b) { b = Abs (X) }>)"),
             "If 'Y'");
  CHECK_SAYS(refused("at = NonZero (X) Y = Cast <to = 1> (at)"), "NonZero 'at'");
  CHECK_SAYS(refused("n = RandomNormal <shape = [1, 4, 6]> () Y = Add (X, n)"), "random numbers");
  CHECK_SAYS(refused("t = Transpose <perm = [0, 2, 1]> (X) Y = GRU <hidden_size = 4> (t, W, R)"),
             "GRU 'Y' runs along it, so it is one step of time");
}

TEST_CASE("another number fixes the batch, and one name has one size") {
  const ModelProto model = of_one_row("m = ReduceMean (X) Y = Sub (X, m)");
  const Converted result = check_rows(model, {.shapes = {{"X", {3, 4, 6}}}});
  CHECK(declared_fact(result.model.graph().output(0)).shape == Sizes{3, 4, 6});
  CHECK_SAYS(refusal(model, {.shapes = {{"X", {"N", 4, "N"}}}}), "give each a name of its own");
}

TEST_CASE("verifying runs the original row by row") {
  if (!has_runtime()) return;
  const Verification verification = verified(of_one_row("m = ReduceMean (X) Y = Sub (X, m)"), kFreeBatch);
  CHECK(verification.passed);
  CHECK_SAYS(verification.notes.at(0), "ran on each row alone");
  const ModelProto layer = of_one_row("t = Transpose <perm = [2, 0, 1]> (X) Y = GRU <hidden_size = 4> (t, W, R)");
  CHECK_SAYS(verified(layer, {.shapes = kFreeBatch.shapes}).notes.back(), "only through the model's outputs");
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
