// What each runtime gets wrong is in its target file, and the result avoids it.

#include <nlohmann/json.hpp>

#include "src/target/target_file.hpp"
#include "tests/support/target_file.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

/// A built-in target as a file of version 1, which has no `faults`.
std::string stored_copy(const std::string& name, const std::string& without_rule_for = "") {
  nlohmann::json json = nlohmann::json::parse(built_in_target(name));
  json.erase("faults");
  json["avoid"].erase(without_rule_for);
  return json.dump();
}

TEST_CASE("a Pad stays apart from a MaxPool unless the target says that it may meet it") {
  const ModelProto model = model_of(R"(g (float[1,1,2,4] X) => (float[1,1,2,4] Y) {
    below = Sub (X, ten) p = Pad (below, pads) same = Reshape (p, shape) Y = MaxPool <kernel_shape = [1, 2]> (same) })",
                                    {{"pads", int_list({0, 0, 0, 1, 0, 0, 0, 0})},
                                     {"ten", scalar(Type::float32, 10)},
                                     {"shape", int_list({1, 1, 2, 5})}});
  const NamedTensors feeds{{"X", normal({1, 1, 2, 4})}};
  const TargetFile file;
  for (const char* name : {"onnxruntime", "nnapi", "coreml"}) {
    agreeing(model, feeds, {.target = name});
    agreeing(model, feeds, file.holding(stored_copy(name)));
  }
  const int guarded = agreeing(model, feeds, file.holding(R"({"operators": ["*"]})")).model.graph().node_size();
  CHECK(checked(model, file.holding(R"({"operators": ["*"], "faults": []})")).model.graph().node_size() < guarded);
}

TEST_CASE("a stored copy of a target gets what was later found wrong in its runtime") {
  const ModelProto model = model_of(
      "g (float[2,3,4] X) => (float[2,3,4] Y) { square = Mul (X, X) Y = BatchNormalization (square, k, k, k, spread) }",
      {{"k", normal({3})}, {"spread", real_tensor(Type::float32, {1, 2, 3}, {3})}});
  const TargetFile file;
  for (const Options& options :
       {Options{.target = "opencv4"}, file.holding(stored_copy("opencv4", "BatchNormalization"))}) {
    CHECK(count(agreeing(model, {{"X", normal({2, 3, 4})}}, options).model, "BatchNormalization") == 0);
  }
}

TEST_CASE("OpenVINO gets no Scan that computes a state from a step in place") {
  const auto summing = [](const std::string& operands) {
    const ModelProto model = model_of(R"(g (float[5,3] X, float[3] start) => (float[3] Y) {
      Y = Scan (start, X) <num_scan_inputs = 1, body = b (float[3] h, float[3] x) => (float[3] next) { next = Add ()" +
                                      operands + ") }> }");
    return agreeing(model, {{"X", normal({5, 3})}, {"start", normal({3})}}, {.target = "openvino"}).model;
  };
  CHECK(count(summing("h, x"), "Scan") == 1);
  CHECK(count(summing("x, h"), "Scan") == 0);
}

TEST_CASE("tract gets no LogSoftmax, and no layer with a dynamic batch and no state") {
  const ModelProto model = model_of("g (float[1,3] X) => (float[1,3] Y) { Y = LogSoftmax (X) }");
  const ModelProto result =
      agreeing(model, {{"X", real_tensor(Type::float32, {200, 0, 90}, {1, 3})}}, {.target = "tract"}).model;
  CHECK(count(result, "LogSoftmax") + count(result, "Softmax") == 0);
  const ModelProto layer = checked(plain_layer("LSTM"), {.target = "tract"}).model;
  CHECK((count(layer, "LSTM") == 0 || !input_of(first(layer, "LSTM"), 6).empty()));
}

TEST_CASE("a runtime in which Softplus and LogSoftmax overflow gets neither, also by a stored copy of its target") {
  const ModelProto model = model_of("g (float[1,3] X) => (float[1,3] Y) { s = Softplus (X) Y = LogSoftmax (s) }");
  const NamedTensors feeds{{"X", real_tensor(Type::float32, {200, -120, 5}, {1, 3})}};
  const TargetFile file;
  for (const char* name : {"opencv", "opencv4", "tract"}) {
    for (const Options& options : {Options{.target = name}, file.holding(stored_copy(name, "LogSoftmax"))}) {
      const ModelProto result = agreeing(model, feeds, options).model;
      CHECK(count(result, "Softplus") + count(result, "LogSoftmax") == 0);
    }
  }
}

TEST_CASE("OpenVINO gets no reduction of rank 3") {
  for (const char* reduction :
       {"ReduceMean <axes = [-1], keepdims = 0>", "ReduceL2 <axes = [-1, 0]>", "GlobalMaxPool"}) {
    const ModelProto model = model_of(fmt::format("g (float[2,4,6] X) => (float[] Y) {{ Y = {} (X) }}", reduction));
    const ModelProto result = agreeing(model, {{"X", normal({2, 4, 6})}}, {.target = "openvino"}).model;
    CHECK(is_any_op(result.graph().node(0), {"Reshape", "Unsqueeze"}));
  }
}

TEST_CASE("a list of slopes stays along the last axis") {
  const ModelProto model =
      model_of("g (float[2,4,4] X) => (float[2,4,4] Y) { Y = PRelu (X, k) }", {{"k", normal({4})}});
  for (const char* name : {"onnx2torch", "openvino"}) {
    const ModelProto result = agreeing(model, {{"X", normal({2, 4, 4})}}, {.target = name}).model;
    CHECK(std::ranges::none_of(result.graph().node(),
                               [](const NodeProto& node) { return is_op(node, "PRelu") && node.input(0) == "X"; }));
  }
}

TEST_CASE("OpenCV merges into a MatMul only a list, and no output") {
  const auto with = [](const Shape& bias, const std::string& outputs) {
    const ModelProto model = model_of("g (float[2,4,6] X) => (" + outputs + ") { m = MatMul (X, W) Y = Add (m, b) }",
                                      {{"W", normal({6, 4})}, {"b", normal(bias)}});
    const ModelProto result = agreeing(model, {{"X", normal({2, 4, 6})}}, {.target = "opencv"}).model;
    const std::string& product = first(result, "MatMul").output(0);
    return std::ranges::any_of(result.graph().node(), [&](const NodeProto& node) {
      return is_op(node, "Add") && std::ranges::count(node.input(), product) > 0;
    });
  };
  CHECK(with({4}, "float[2,4,4] Y"));
  CHECK_FALSE(with({4, 1}, "float[2,4,4] Y"));
  CHECK_FALSE(with({4}, "float[2,4,4] Y, float[2,4,4] m"));
}

TEST_CASE("OpenCV 4 gets no Pow right before a sum") {
  for (const auto& [exponent, wanted] : {std::pair(2.0, "Mul Add"), std::pair(10.0, "Pow Reshape Add")}) {
    const ModelProto model = model_of("g (float[2,3] X) => (float[2,3] Y) { p = Pow (X, e) Y = Add (p, e) }",
                                      {{"e", scalar(Type::float32, exponent)}});
    CHECK(op_types(agreeing(model, {{"X", normal({2, 3})}}, {.target = "opencv4"}).model.graph()) == wanted);
  }
}

TEST_CASE("OpenCV 4 gets no name that it takes for integers") {
  const ModelProto model =
      model_of("g (float[2,3] X) => (float[2,3] Y) { dequantized = Tanh (X) Y = Neg (dequantized) }");
  CHECK(first(agreeing(model, {{"X", normal({2, 3})}}, {.target = "opencv4"}).model, "Tanh").output(0) ==
        "dequantized_value");
  CHECK_SAYS(refusal(model, {.target = "opencv4", .outputs = {"dequantized"}}), "for integers, by its name");
}

TEST_CASE("tract gets no sum of a variable and a batch of products") {
  const ModelProto model =
      model_of("g (float[2,3,4] X) => (float[2,3,4] Y) { m = MatMul (X, W) Y = Add (m, X) }", {{"W", normal({4, 4})}});
  CHECK(count(agreeing(model, {{"X", normal({2, 3, 4})}}, {.target = "tract"}).model, "Add") == 0);
}

TEST_CASE("tract gets a Neg between a convolution and a constant that is no bias") {
  const auto with = [](const std::string& op_type, const Shape& constant) {
    const ModelProto model = model_of(
        "g (float[2,4,5,6] X) => (float[2,4,5,6] Y) { m = Conv (X, K) r = Relu (m) Y = " + op_type + " (r, c) }",
        {{"K", normal({4, 4, 1, 1})}, {"c", normal(constant)}});
    return op_types(agreeing(model, {{"X", normal({2, 4, 5, 6})}}, {.target = "tract"}).model.graph());
  };
  for (const char* op_type : {"Add", "Div", "Max", "Min", "Mul", "Sub"}) {
    CAPTURE(op_type);
    CHECK(with(op_type, {4, 1, 1}) == fmt::format("Conv Relu {}", op_type));
    CHECK(with(op_type, {6}).find("Neg") != std::string::npos);
    CHECK(with(op_type, {2, 4, 1, 1}).find("Neg") != std::string::npos);
  }
}

TEST_CASE("OpenCV gets no sum that broadcasts right after a convolution") {
  const ModelProto model =
      model_of("g (float[2,1,5] X) => (float[2,4,5] Y) { m = Conv (X, K) Y = Add (m, X) }", {{"K", normal({4, 1, 1})}});
  CHECK(count(agreeing(model, {{"X", normal({2, 1, 5})}}, {.target = "opencv"}).model, "Expand") == 1);
}

TEST_CASE("onnx2torch gets no InstanceNormalization of one position") {
  for (const int64_t positions : {1, 5}) {
    const ModelProto model = model_of(
        fmt::format("g (float[2,4,{0}] X) => (float[2,4,{0}] Y) {{ Y = InstanceNormalization (X, s, b) }}", positions),
        {{"s", normal({4})}, {"b", normal({4})}});
    const ModelProto result = agreeing(model, {{"X", normal({2, 4, positions})}}, {.target = "onnx2torch"}).model;
    CHECK(count(result, "InstanceNormalization") == (positions == 1 ? 0 : 1));
  }
}

TEST_CASE("OpenVINO gets no weights that a Conv and a ConvTranspose share") {
  const ModelProto model = model_of(
      "g (float[1,4,5,5] X) => (float[1,4,7,7] Y) { c = Conv (X, K) Y = ConvTranspose <strides = [2, 2]> (c, K, b) }",
      {{"K", normal({4, 4, 3, 3})}, {"b", normal({4})}});
  const ModelProto result = agreeing(model, {{"X", normal({1, 4, 5, 5})}}, {.target = "openvino"}).model;
  CHECK(op_types(result.graph()) == "Conv Neg ConvTranspose");
  CHECK(first(result, "Conv").input(1) != first(result, "ConvTranspose").input(1));
}

TEST_CASE("a convolution of constants is computed for OpenCV") {
  const ModelProto model = model_of("g (float[1,2,3] X) => (float[1,2,3] Y) { c = Conv (table, K) Y = Add (X, c) }",
                                    {{"table", normal({1, 3, 4})}, {"K", normal({2, 3, 2})}});
  CHECK(count(agreeing(model, {{"X", normal({1, 2, 3})}}, {.target = "opencv"}).model, "Conv") == 0);
}

TEST_CASE("Core ML gets no sum that ONNX Runtime would fuse into a Gemm with a variable") {
  const ModelProto result =
      agreeing(plain_layer("LSTM"), {{"X", normal({3, 2, 3})}}, {.dims = {{"T", 3}, {"N", 2}}, .target = "coreml"})
          .model;
  NameSet products;
  NameSet constants;
  for (const TensorProto& tensor : result.graph().initializer()) constants.insert(tensor.name());
  for (const NodeProto& node : result.graph().node()) {
    if (is_op(node, "MatMul")) products.insert(node.output(0));
    if (is_op(node, "Gemm")) CHECK(constants.contains(node.input(2)));
    if (is_op(node, "Add")) CHECK_FALSE((products.contains(node.input(0)) || products.contains(node.input(1))));
  }
  CHECK(count(result, "Gemm") + count(result, "MatMul") > 0);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
