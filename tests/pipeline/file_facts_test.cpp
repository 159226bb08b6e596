// What a model says about itself must still hold in the result.

#include "tests/support/chunks.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

TEST_CASE("a fault that only inference finds is reported") {
  const ModelProto model =
      model_of("g (float[2] X) => (float[2] Y) { a = Tanh (X) Y = Mul (a, k) }", {{"k", int_list({2, 3})}});
  CHECK_SAYS(unchecked(model).warnings(), "Mul 'Y'");
}

TEST_CASE("a model that is set up for training is refused") {
  ModelProto model = plain_layer("GRU");
  onnx::StringStringEntryProto& binding = *model.add_training_info()->add_update_binding();
  binding.set_key("W");
  binding.set_value("next_W");
  CHECK_SAYS(refusal(model), "training_info");
}

TEST_CASE("annotations name only values that exist") {
  ModelProto model = model_of("g (float[2] X) => (float[2] Y) { a = Identity (X) Y = Tanh (a) }",
                              {{"scale", scalar(Type::float32, 0.5)}});
  for (const char* name : {"a", "Y"}) {
    onnx::TensorAnnotation& annotation = *model.mutable_graph()->add_quantization_annotation();
    annotation.set_tensor_name(name);
    annotation.add_quant_parameter_tensor_names()->set_value("scale");
  }
  const GraphProto graph = checked(model, {.simplify = true}).model.graph();
  REQUIRE(graph.quantization_annotation_size() == 1);
  CHECK(graph.quantization_annotation(0).tensor_name() == "Y");
  CHECK(graph.initializer_size() == 1);
}

TEST_CASE("the description of a stream goes when one of its states does") {
  const Converted streamed = checked(plain_layer("GRU"), streaming("T", {.dims = {{"N", 1}}}));
  REQUIRE(streamed.model.metadata_props_size() == 1);
  CHECK(checked(streamed.model, {.simplify = true}).model.metadata_props_size() == 1);
  CHECK(checked(streamed.model, {.set = {{streamed.report.states.at(0).input, "0"}}}).model.metadata_props_size() == 0);
}

TEST_CASE("the nodes of a graph have names of their own") {
  ModelProto model = plain_layer("GRU");
  const ModelProto once = checked(model).model;
  for (const NodeProto& made : once.graph().node()) {
    NodeProto& namesake = *model.mutable_graph()->add_node();
    namesake = make_node("Neg", {"X"}, fmt::format("out{}", model.graph().node_size()));
    namesake.set_name(made.name());
    *model.mutable_graph()->add_output() = model.graph().input(0);
    model.mutable_graph()->mutable_output()->rbegin()->set_name(namesake.output(0));
  }
  NameSet names;
  const Converted result = agreeing(model, {{"X", normal({2, 2, 3})}});
  for (const NodeProto& node : result.model.graph().node()) {
    CHECK((node.name().empty() || names.insert(node.name()).second));
  }
}

TEST_CASE("a state that was traced at a batch of one serves a dynamic batch") {
  const ModelProto model =
      model_of(R"(g (float[5,N,3] X) => (float[N,4] last) { yes = Cast <to = 9> (five)
    last = Loop (five, yes, start) <body = b (int64 i, bool c, float[?,4] h) => (bool goes_on, float[N,4] next) {
      x = Gather (X, i) p = MatMul (x, W) q = MatMul (h, R) sum = Add (p, q) next = Tanh (sum) goes_on = Identity (c) }> })",
               {{"five", int64(5)}, {"start", normal({1, 4})}, {"W", normal({3, 4})}, {"R", normal({4, 4})}});
  for (const int64_t batch : {1, 3}) agreeing(model, {{"X", normal({5, batch, 3})}}, {.target = "onnxruntime"});
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
