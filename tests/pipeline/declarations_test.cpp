#include "onnx_rewrite/analysis/fact.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

/// A GRU over x, which the nodes compute from X [T, N, 3] and value_info declares so.
ModelProto layer_after(const std::string& nodes, const std::string& declared) {
  ModelProto model =
      model_of("g (float[T,N,3] X) => (float[A,1,B,4] Y) {" + nodes + " Y = GRU <hidden_size = 4> (x, W, R, B) }",
               weights("GRU", 3, 4));
  *model.mutable_graph()->add_value_info() = model_of("g (" + declared + ") => () {}").graph().input(0);
  return model;
}

/// ONNX knows nothing of its shape, and ONNX Runtime does.
constexpr const char* kForeign = "x = com.microsoft.Gelu (X)";

TEST_CASE("stale sizes are opened") {
  for (const auto& [nodes, declared] :
       std::vector<std::pair<std::string, std::string>>{{"x = Neg (X)", "float[5,3,3] x"},
                                                        {"x = Neg (X)", "float[1,5,3] x"},
                                                        {"x = Neg (X)", "float[T,1,3] x"},
                                                        {"early = Neg (X) x = Tanh (early)", "float[5,3,3] early"},
                                                        {"x = Concat <axis = 0> (X, X)", "float[10,3,3] x"}}) {
    const ModelProto model = layer_after(nodes, declared);
    for (const int64_t batch : {1, 2}) {
      CHECK_SAYS(agreeing(model, {{"X", normal({5, batch, 3})}}).warnings(), "leaves them open");
    }
  }
}

TEST_CASE("sizes that nothing confirms are opened") {
  const ModelProto model = layer_after(kForeign, "float[5,3,3] x");
  for (const Shape& shape : {Shape{5, 3, 3}, Shape{5, 1, 3}, Shape{3, 5, 3}}) agreeing(model, {{"X", normal(shape)}});
}

TEST_CASE("a fixed length changes no Shape behind a window whose size ONNX infers wrongly") {
  for (const char* window : {"MaxPool <kernel_shape = [1], strides = [4], ceil_mode = 1> (X)",
                             "AveragePool <kernel_shape = [3], strides = [3], pads = [2, 2], ceil_mode = 1> (X)",
                             R"(MaxPool <kernel_shape = [2], dilations = [3], auto_pad = "SAME_LOWER"> (X))",
                             R"(ConvTranspose <strides = [4], auto_pad = "SAME_UPPER"> (X, K))"}) {
    CAPTURE(window);
    const ModelProto model =
        model_of(fmt::format("g (float[1,2,T] X) => (int64[3] Y) {{ z = {} Y = Shape (z) }}", window),
                 {{"K", normal({2, 2, 2})}});
    for (const int64_t steps : {6, 7, 8}) {
      agreeing(model, {{"X", normal({1, 2, steps})}}, {.dims = {{"T", steps}}});
      agreeing(model, {{"X", normal({1, 2, steps})}}, {.shapes = {{"X", {1, 2, steps}}}, .target = "onnxruntime"});
    }
  }
}

TEST_CASE("stale sizes are opened in a body too") {
  const ModelProto model = model_of(R"(g (float[2,T,N,3] X) => (float[2,A,4] Y) {
    Y = Scan (X) <num_scan_inputs = 1, body = b (float[5,1,3] x) => (float[] y) { h = GRU <hidden_size = 4> (x, W, R, B) y = Flatten <axis = 3> (h) }> })",
                                    weights("GRU", 3, 4));
  agreeing(model, {{"X", normal({2, 1, 5, 3})}});
}

TEST_CASE("stale sizes are opened in and after a Loop") {
  ModelProto model = layer_after(R"(x = Loop (five, yes) <body = b (int64 i, bool c) => (bool c2, float[1,3] y) {
    c2 = Identity (c) row = Gather (X, i) y = Tanh (row) }>)",
                                 "float[S,1,3] x");
  add_initializers(model, {{"five", int64(5)}, {"yes", scalar(Type::boolean, 1)}});
  for (const bool loops : {false, true}) {
    agreeing(model, {{"X", normal({5, 2, 3})}}, {.loops = loops, .dims = {{"T", 5}}});
  }
}

TEST_CASE("a stale batch reaches neither an unrolled output nor an exposed default") {
  ModelProto model = layer_after("x = Neg (X)", "float[5,3,3] x");
  const NamedTensors feeds{{"X", normal({5, 1, 3})}};
  set_input(*model.mutable_graph()->mutable_node(1), 5, "learned");
  add_initializers(model, {{"learned", normal({1, 1, 4})}});
  check_close(run(unchecked(model, {.expose_state = std::vector<std::string>()}).model, feeds), run(model, feeds));

  agreeing(model_of("g (float[5,N,3] X) => (float[5,1,1,4] Y) { Y = GRU <hidden_size = 4> (X, W, R, B) }",
                    weights("GRU", 3, 4)),
           {{"X", normal({5, 2, 3})}}, {.to = Form::unroll});
}

TEST_CASE("a stale length is opened for the mask, and a true declaration is not") {
  const auto masked = [](const std::string& declared) {
    ModelProto model = layer_after("x = Neg (X)", declared);
    set_input(*model.mutable_graph()->mutable_node(1), 4, "lengths");
    add_initializers(model, {{"lengths", int32s({4, 2})}});
    return agreeing(model, {{"X", normal({4, 2, 3})}});
  };
  CHECK_SAYS(masked("float[5,2,3] x").warnings(), "leaves them open");
  CHECK(masked("float[T,N,3] x").warnings().empty());
}

TEST_CASE("a size on which ONNX and ONNX Runtime disagree is left to the run") {
  for (const char* nodes : {"t = Transpose <perm = [1, 2, 0]> (X) p = MaxPool <kernel_shape = [1], strides = [2], "
                            "ceil_mode = 1> (t) x = Transpose <perm = [2, 0, 1]> (p)",
                            "x = Slice (X, back, most, first, back)"}) {
    ModelProto model = layer_after(nodes, "float[] x");
    add_initializers(model, {{"back", int_list({-1})}, {"most", int_list({INT64_MAX})}, {"first", int_list({0})}});
    const Dims dims{{"T", 6}, {"N", 2}};
    const NamedTensors feeds{{"X", normal({6, 2, 3})}};
    check_close(run(unchecked(model, {.dims = dims}).model, feeds), run(model, feeds));
    CHECK_SAYS(refusal(model, {.to = Form::unroll, .dims = dims}), "does not follow from the inputs");
  }
}

TEST_CASE("unrolling takes a length from the inputs, and not from a stale declaration") {
  agreeing(layer_after(kForeign, "float[T,N,3] x"), {{"X", normal({4, 2, 3})}},
           {.to = Form::unroll, .dims = {{"T", 4}}});
  CHECK_SAYS(refusal(layer_after(kForeign, "float[4,1,3] x"), {.to = Form::unroll}), "unrolling needs its length");
}

TEST_CASE("a fixed dimension's name is not trusted where its size cannot be inferred") {
  const ModelProto model = model_of(
      "g (float[T,3] X, bool[T] keep) => (float[T,3] some, int64[2] shape) { some = Compress <axis = 0> (X, keep) "
      "shape = Shape (some) }");
  const NamedTensors feeds{{"X", normal({3, 3})}, {"keep", cast(int_list({1, 0, 1}), Type::boolean)}};
  agreeing(model, feeds, {.dims = {{"T", 3}}});
}

TEST_CASE("fixed sizes reach the outputs through a converted Loop") {
  const ModelProto model = model_of(R"(g (float[T,3] X) => (float[T,3] Y) {
    shape = Shape (X)
    length = Gather (shape, zero)
    Y = Loop (length, yes) <body = b (int64 i, bool c) => (bool c2, float[3] y) { c2 = Identity (c) x = Gather (X, i) y = Tanh (x) }> })",
                                    {{"zero", int64(0)}, {"yes", scalar(Type::boolean, 1)}});
  CHECK(declared_fact(checked(model, {.loops = true, .dims = {{"T", 6}}}).model.graph().output(0)).dim(0) == 6);
}

TEST_CASE("a declared size of -1 is fixed like any dynamic one") {
  ModelProto model = plain_layer("GRU");
  mutable_shape(*model.mutable_graph()->mutable_input(0)).mutable_dim(0)->set_dim_value(-1);
  mutable_shape(*model.mutable_graph()->mutable_output(0)).mutable_dim(0)->set_dim_value(-1);
  const ModelProto result = agreeing(model, {{"X", normal({5, 2, 3})}}, {.shapes = {{"X", {5, 2, 3}}}}).model;
  CHECK(declared_fact(result.graph().output(0)).shape == Sizes{5, 1, 2, 4});
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
