// Models whose exporter wrote the length into their shapes and constants.
#include "tests/support/chunks.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

/// `nodes` has # for the length, and @ for the length less one.
ModelProto traced_at(int64_t length, const std::string& nodes) {
  static const NamedTensors weights{{"K", normal({4, 4, 3})}, {"row", normal({2, 3, 1})}};
  NamedTensors constants = weights;
  constants.emplace("counts", cast(int_list(first_numbers(length)), Type::float32));
  constants.emplace("learned", normal({length}));
  constants.emplace("number", scalar(Type::float32, static_cast<double>(length)));
  std::string text = nodes;
  for (size_t at = 0; (at = text.find('#')) != std::string::npos;) text.replace(at, 1, std::to_string(length));
  for (size_t at = 0; (at = text.find('@')) != std::string::npos;) text.replace(at, 1, std::to_string(length - 1));
  return along_time(text, std::to_string(length), constants);
}

/// Streams the model that was traced at one length, and compares it with that of another. Returns the warnings.
std::string warnings_when_streamed(const std::string& nodes, int64_t length = 20) {
  CAPTURE(nodes);
  return check_chunks(traced_at(length, nodes), traced_at(30, nodes), {{"X", normal({2, 4, 30})}}, streaming("X=-1"))
      .warnings();
}

std::string refusal_at_20(const std::string& nodes) { return refusal(traced_at(20, nodes), streaming("X=2")); }

TEST_CASE("a traced length in a shape is made dynamic") {
  const std::string there_and_back = R"(t = Transpose <perm = [0, 2, 1]> (X) r = Reshape (t, {-1, 4}) s = Softmax (r)
      b = Reshape (s, {2, #, 4}) Y = CumSum (b, {=1}))";
  CHECK(warnings_when_streamed(there_and_back).empty());
  CHECK(warnings_when_streamed(there_and_back, 4).empty());  // As many steps as channels.
  CHECK(warnings_when_streamed(there_and_back, 2).empty());
  CHECK(warnings_when_streamed("e = Expand (row, {2, 3, #}) Y = Concat <axis = 1> (X, e)").empty());
  CHECK(warnings_when_streamed("z = ConstantOfShape ({2, 1, #}) Y = Concat <axis = 1> (X, z)").empty());
}

TEST_CASE("a constant that is taken for the length is reported") {
  for (const char* nodes : {"c = Conv <pads = [2, 2]> (X, K) Y = Slice (c, {0}, {#}, {2})",
                            "c = Conv <pads = [4, 0]> (X, K) Y = Slice (c, {-#}, {2147483647}, {2})",
                            "d = Slice (X, {0}, {@}, {2}) Y = Pad (d, {0, 0, 1, 0, 0, 0})",
                            "Y = Gather <axis = 2> (X, {=@})", "Y = Mul (X, counts)"}) {
    CHECK_SAYS(warnings_when_streamed(nodes),
               "a constant that fits the traced length of 20 was taken to follow the length");
  }
}

TEST_CASE("what looks like a fraction of the length is refused") {
  for (const char* nodes : {"Y = MaxPool <kernel_shape = [5], strides = [5]> (X)",
                            "Y = Slice (X, {5}, {2147483647}, {2})", "Y = Slice (X, {7}, {2147483647}, {2})",
                            "Y = Mul (X, number)", "s = ReduceSum (X, {2}) n = Cast <to = 1> ({10}) Y = Div (s, n)",
                            "down = Sub (number, counts) Y = Mul (X, down)", "n = Cast <to = 1> ({@}) Y = Div (X, n)",
                            "n = Add (number, number) Y = Div (X, n)", "n = Sqrt (number) Y = Div (X, n)",
                            "Y = Slice (X, {-#}, {2147483647}, {2})"}) {
    CAPTURE(nodes);
    CHECK_SAYS(refusal_at_20(nodes), "export it with a dynamic length, or with another one");
  }
}

TEST_CASE("a number that is small, is no fraction, or undoes a pad is a constant") {
  for (const char* nodes : {"Y = MaxPool <kernel_shape = [2], strides = [2]> (X)",
                            "c = Conv <pads = [7, 0]> (X, K) Y = Slice (c, {5}, {2147483647}, {2})",
                            "p = Pad (X, {0, 0, 11, 0, 0, 0}) Y = Slice (p, {11}, {2147483647}, {2})"}) {
    CHECK(warnings_when_streamed(nodes, 22).empty());
  }
}

TEST_CASE("the last step of a short traced model is its last at any length") {
  for (const int64_t length : {2, 3}) {
    warnings_when_streamed("s = CumSum (X, {=2}) Y = Slice (s, {-1}, {2147483647}, {2})", length);
  }
}

TEST_CASE("a constant that may or may not be the length is refused") {
  for (const char* nodes :
       {"Y = Add (X, learned)", "s = ReduceSum (X, {2}) Y = Div (s, number)",
        "Y = AveragePool <kernel_shape = [#]> (X)", "Y = Reshape (X, {2, #, 4})",
        "h = Slice (X, {10}, {#}, {2}) Y = GlobalMaxPool (h)", "Y = Gather <axis = 2> (X, {=12})",
        "s = ReduceSum (X, {1, 2}) n = Cast <to = 1> ({80, 80}) Y = Div (s, n)",
        "s = ReduceSum (X, {2}) n = Sqrt (number) Y = Div (s, n)",
        "s = CumSum (X, {=2}) e = Gather <axis = 2> (s, {-1}) n = Cast <to = 1> ({@}) Y = Div (e, n)",
        "Y = Reshape (X, {2, 4, 2, -1})", "Y = Conv <auto_pad = \"SAME_UPPER\", strides = [3]> (X, K)",
        "p = MaxPool <kernel_shape = [2], strides = [2]> (X) m = GlobalMaxPool (p) Y = Expand (m, {2, 4, #})",
        "m = GlobalMaxPool (X) Y = Expand (m, {2, 4, #})"}) {
    CAPTURE(nodes);
    CHECK_SAYS(refusal_at_20(nodes), "the model's length was traced, and ");
  }
  CHECK_SAYS(refusal(traced_at(1, "Y = Relu (X)"), streaming("X=2")), "has 1 step on axis 2");
}

TEST_CASE("a traced start of a layer that has time in its batch is expanded once") {
  const auto dual_path_at = [](int64_t length) {
    static const NamedTensors layer = weights("GRU", 2, 4, {{"learned_start", normal({1, 1, 4})}});
    NamedTensors constants = layer;
    constants.emplace("start", layer.at("learned_start").broadcast({1, 2 * length, 4}));
    return along_time(R"(t = Transpose <perm = [0, 2, 1]> (X) r = Reshape (t, {-1, 2, 2})
        bands = Transpose <perm = [1, 0, 2]> (r) _, h = GRU <hidden_size = 4> (bands, W, R, B, _, start)
        Y = Reshape (h, {2, -1, 4}))",
                      std::to_string(length), constants);
  };
  const Converted result = check_chunks(dual_path_at(20), dual_path_at(30), {{"X", normal({2, 4, 30})}},
                                        streaming("X=2", {.keep = {"GRU"}}));
  CHECK(count(result.model, "Expand") == 1);
}

TEST_CASE("a Loop of a traced count is streamed") {
  const auto iterating = [](const std::string& steps) {
    static const NamedTensors constants{{"h0", normal({2, 4})}, {"R", normal({4, 4})}};
    return along_time(
        "t = Transpose <perm = [2, 0, 1]> (X) yes = Cast <to = 9> ({=1}) last, Y = Loop ({=" + steps + R"(}, yes, h0)
        <body = b (int64 i, bool c, float[2,4] h) => (bool c2, float[2,4] h2, float[2,4] y) {
          x = Gather (t, i) s = Gemm (h, R, x) h2 = Tanh (s) y = Identity (h2) c2 = Identity (c) }>)",
        steps, constants);
  };
  const Converted result = check_chunks(iterating("5"), iterating("12"), {{"X", normal({2, 4, 12})}}, streaming("X=2"));
  REQUIRE(result.report.nodes.size() == 1);
  CHECK(result.report.nodes[0].name == "last");
  CHECK(result.report.nodes[0].op == "Loop");
  CHECK(result.report.nodes[0].outcome == Outcome::scan);
  CHECK_SAYS(refusal(iterating("5"), streaming("X=2", {.keep = {"Loop"}})),
             "Loop 'last': it cannot become a Scan, because --keep");
}

TEST_CASE("a body that divides by the traced length is refused") {
  const ModelProto model = model_of(R"(g (float[20,4] X) => (float[4] mean) {
    mean = Scan (start, X) <num_scan_inputs = 1, body = b (float[4] h, float[4] x) => (float[4] h2) {
      s = Sin (h) sum = Add (s, x) h2 = Div (sum, length) }> })",
                                    {{"start", normal({4})}, {"length", scalar(Type::float32, 20)}});
  CHECK_SAYS(refusal(model, streaming("X=0")), "its factor of 1/20 may follow from the 20 steps");
}

TEST_CASE("unrolled steps that cannot be rolled up are named as the cause") {
  std::string nodes = "h0 = Gather <axis = 2> (X, {=0})";
  for (int step = 1; step < 20; ++step) {
    nodes += fmt::format(
        " x{0} = Gather <axis = 2> (X, {{={0}}}) s{0} = Add (h{1}, x{0}) h{0} = Elu <alpha = 0.{0}1> (s{0})", step,
        step - 1);
  }
  CHECK_SAYS(refusal_at_20(nodes + " Y = Neg (h19)"), "pick its steps one by one");
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
