#include "onnx_rewrite/analysis/fact.hpp"
#include "tests/support/support.hpp"

namespace scanify {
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

TEST_CASE("stale sizes on the way to a layer are opened") {
  for (const auto& [nodes, declared] :
       std::vector<std::pair<std::string, std::string>>{{"x = Neg (X)", "float[5,3,3] x"},
                                                        {"x = Neg (X)", "float[T,1,3] x"},
                                                        {"early = Neg (X) x = Tanh (early)", "float[5,3,3] early"},
                                                        {"x = Concat <axis = 0> (X, X)", "float[10,3,3] x"},
                                                        {kForeign, "float[5,3,3] x"}}) {
    const ModelProto model = layer_after(nodes, declared);
    for (const int64_t batch : {1, 2}) {
      const Converted result = agreeing(model, {{"X", normal({5, batch, 3})}});
      CHECK_SAYS(result.warnings(), "left open");
    }
  }
}

TEST_CASE("true declarations stay as they are") {
  for (const char* nodes : {"x = Neg (X)", kForeign}) {
    const ModelProto model = layer_after(nodes, "float[T,N,3] x");
    const Converted result = checked(model);
    CHECK(result.warnings().empty());
    CHECK((result.model.graph().value_info(0).SerializeAsString() == model.graph().value_info(0).SerializeAsString()));
  }
}

TEST_CASE("unrolling believes a declared length and no other declared size") {
  agreeing(layer_after(kForeign, "float[T,N,3] x"), {{"X", normal({4, 2, 3})}},
           {.to = Form::unroll, .dims = {{"T", 4}}});

  const ModelProto result =
      agreeing(layer_after(kForeign, "float[4,N,3] x"), {{"X", normal({4, 2, 3})}}, {.to = Form::unroll}).model;
  if (has_runtime()) CHECK_THROWS_AS(run(result, {{"X", normal({2, 4, 3})}}), Fault);

  const Options other_sizes{.to = Form::unroll, .dims = {{"T", 2}, {"N", 2}}};
  CHECK_SAYS(refusal(layer_after(kForeign, "float[4,1,3] x"), other_sizes), "does not follow from the inputs");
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

}  // namespace
}  // namespace scanify
