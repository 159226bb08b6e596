#include "onnx_rewrite/analysis/fact.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

TEST_CASE("a Scan of any axes and directions becomes a Loop") {
  for (const int opset : {9, 13}) {
    const ModelProto model =
        model_of(R"(g (float[2,T,3] X, float[T,3] Z, float[2,3] h0) => (float[2,3] H, float[2,3,T] Y) {
      H, Y = Scan (h0, X, Z) <num_scan_inputs = 2, scan_input_axes = [1, 0], scan_input_directions = [0, 1],
          scan_output_axes = [2], scan_output_directions = [1],
          body = b (float[2,3] h, float[2,3] x, float[3] z) => (float[2,3] h2, float[2,3] y) {
            p = Mul (h, x) s = Add (p, z) h2 = Tanh (s) y = Neg (h2) }> })",
                 {}, opset);
    const Converted result =
        agreeing(model, {{"X", normal({2, 5, 3})}, {"Z", normal({5, 3})}, {"h0", normal({2, 3})}}, {.to = Form::loop});
    CHECK(count(result.model, "Scan") == 0);
    CHECK(result.report.nodes.at(0).outcome == Outcome::loop);
  }
}

TEST_CASE("a Scan with no state becomes a Loop at the opsets where a Loop needs one") {
  for (const int opset : {9, 13}) {
    const ModelProto model = model_of(R"(g (float[T,3] X) => (float[T,3] Y) {
      Y = Scan (X) <num_scan_inputs = 1, body = b (float[3] x) => (float[3] y) { y = Tanh (x) }> })",
                                      {}, opset);
    const Converted result = agreeing(model, {{"X", normal({5, 3})}}, {.to = Form::loop, .opset = 10});
    CHECK(count(result.model, "Loop") == 1);
  }
  const ModelProto own_loop = model_of(R"(g (float[3] X, int64 steps, bool go) => (float[T,3] Y) {
    Y = Loop (steps, go) <body = b (int64 i, bool c) => (bool c2, float[3] y) { c2 = Identity (c) y = Tanh (X) }> })");
  CHECK_SAYS(refusal(own_loop, {.opset = 10}), "must carry a state");
}

TEST_CASE("a Loop takes a sequence of no steps as the operator does") {
  if (!has_runtime()) return;
  for (const std::string direction : {"forward", "reverse"}) {
    for (const std::string start : {"_", "h0"}) {
      const ModelProto model =
          model_of(fmt::format(R"(g (float[T,N,3] X, float[1,N,4] h0) => (float[T,1,N,4] Y, float[1,N,4] H) {{
            Y, H = RNN <hidden_size = 4, direction = "{}"> (X, W, R, B, _, {}) }})",
                               direction, start),
                   weights("RNN", 3, 4));
      for (const bool simplify : {false, true}) {
        const NamedTensors feeds{{"X", normal({0, 2, 3})}, {"h0", normal({1, 2, 4})}};
        check_close(run(checked(model, {.to = Form::loop, .simplify = simplify}).model, feeds),
                    {{"Y", normal({0, 1, 2, 4})}, {"H", scalar(Type::float32, 0).broadcast({1, 2, 4})}});
      }
    }
  }
}

TEST_CASE("a carried state outlasts a chunk of no steps") {
  if (!has_runtime()) return;
  for (Options options : {Options{.expose_state = std::vector<std::string>()}, Options{.stream = {"T"}}}) {
    options.to = Form::loop;
    const Converted result = checked(plain_layer("GRU"), options);
    const StateReport& h = result.report.states.at(0);
    const Tensor state = normal({1, 2, 4});
    check_close(run(result.model, {{"X", normal({0, 2, 3})}, {h.input, state}}), {{h.output, state}});
  }
}

TEST_CASE("a stale length in value_info does not cut a Loop short") {
  ModelProto model = model_of(R"(g (float[T,2,3] X) => (float[1,2,4] H) {
    x = com.microsoft.Gelu (X) _, H = GRU <hidden_size = 4> (x, W, R, B) })",
                              weights("GRU", 3, 4));
  *model.mutable_graph()->add_value_info() = declare("x", {Type::float32, Sizes{3, 2, 3}});
  const Converted result = unchecked(model, {.to = Form::loop});
  model.mutable_graph()->clear_value_info();
  const NamedTensors feeds{{"X", normal({7, 2, 3})}};
  check_close(run(result.model, feeds), run(model, feeds));
}

TEST_CASE("our own Loop becomes a Scan again") {
  const ModelProto loop = checked(plain_layer("LSTM"), {.to = Form::loop}).model;
  CHECK(count(agreeing(loop, {{"X", normal({5, 2, 3})}}, {.loops = true}).model, "Scan") == 1);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
