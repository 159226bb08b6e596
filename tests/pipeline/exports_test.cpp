#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

TEST_CASE("each PyTorch export converts in both forms and is then a fixed point") {
  int models = 0;
  for (const std::string& name : files_in(test_model(""))) {
    if (!name.ends_with(".onnx") || name == "lstm_steps.onnx" || name == "lstm_frame.onnx") continue;
    INFO(name);
    ++models;
    ModelProto model;
    REQUIRE(model.ParseFromString(read_file(test_model(name))));
    const bool is_fixed = name == "gru_dynamo.onnx";
    const NamedTensors feeds{{"features", normal(is_fixed ? Shape{2, 5, 8} : Shape{6, 3, 8}, 1)},
                             {"lengths", int_list({2, 6, 4})}};

    const ModelProto result = agreeing(model, feeds, {.loops = true}).model;
    for (const char* op : {"RNN", "GRU", "LSTM", "Loop"}) CHECK(count(result, op) == 0);
    CHECK(count(result, "Scan") > 0);
    CHECK(names_of(result.graph().input()) == names_of(model.graph().input()));
    CHECK(names_of(result.graph().output()) == names_of(model.graph().output()));
    CHECK((bytes_of(unchecked(model, {.loops = true}).model).data == bytes_of(result).data));
    CHECK((bytes_of(unchecked(result, {.loops = true}).model).data == bytes_of(result).data));

    Options unrolling{.to = Form::unroll, .loops = true};
    if (!is_fixed) unrolling.dims["T"] = 6;
    const ModelProto unrolled = agreeing(model, feeds, unrolling).model;
    CHECK(count(unrolled, "Scan") + count(unrolled, "Loop") == 0);
  }
  CHECK(models == 9);
}

TEST_CASE("PyTorch's unrolled steps become a layer and a head that take any rows and length") {
  ModelProto model;
  REQUIRE(model.ParseFromString(read_file(test_model("lstm_steps.onnx"))));
  const Options options{.to = Form::native, .shapes = {{"features", {"N", "T", 8}}}};
  const ModelProto result = checked(model, options).model;
  CHECK(op_types(result.graph()) == "Transpose LSTM Squeeze MatMul Add Transpose");
  if (!has_runtime()) return;
  // The model is causal, so a longer sequence starts with what the traced steps give.
  const Tensor features = normal({3, 30, 8}, 1);
  const Tensor scores = run(result, {{"features", features}}).at("scores");
  CHECK(scores.shape() == Shape{3, 30, 4});
  check_close({{"scores", scores.slice(0, 2, 1).slice(1, 0, 19)}},
              run(model, {{"features", features.slice(0, 2, 1).slice(1, 0, 19)}}));
}

TEST_CASE("with fixed shapes the shape arithmetic for an initial state goes") {
  ModelProto model;
  REQUIRE(model.ParseFromString(read_file(test_model("lstm_stacked.onnx"))));
  const ModelProto result =
      agreeing(model, {{"features", normal({4, 2, 8})}}, {.to = Form::unroll, .shapes = {{"features", {4, 2, 8}}}})
          .model;
  for (const char* op : {"Shape", "Gather", "ConstantOfShape", "Expand"}) CHECK(count(result, op) == 0);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
