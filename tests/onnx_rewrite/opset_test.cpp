#include <cmath>

#include "onnx_rewrite/analysis/schema.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

TEST_CASE("raising the opset keeps the meaning of the other nodes") {
  for (const char* nodes :
       {"Y = Softmax <axis = 1> (X)", "Y = Clip <min = -0.2, max = 0.3> (X)", "Y = ReduceSum <axes = [1]> (X)",
        "Y = Slice <starts = [1], ends = [3], axes = [2]> (X)", "a, Y = Split <axis = 3, split = [1, 3]> (X)",
        "Y = Pad <pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 1.5> (X)",
        R"(Y = Pad <pads = [0, 0, 1, 0, 0, 0, 0, 2], mode = "edge", value = 1.5> (X))", "Y = Upsample (X, scales)",
        R"(Y = Upsample <mode = "linear"> (X, scales))", "Y = Dropout <ratio = 0.3> (X)"}) {
    INFO(std::string(nodes));
    const ModelProto model = model_of(fmt::format("g (float[2,3,4,4] X) => (float[A,B,C,D] Y) {{{}}}", nodes),
                                      {{"scales", real_tensor(Type::float32, {1, 1, 2, 1.5}, {4})}}, 9);
    CHECK(opset_of(agreeing(model, {{"X", normal({2, 3, 4, 4})}}, {.opset = 17}).model) == 17);
  }
}

TEST_CASE("a node that has no equal at the higher opset is refused") {
  const auto raising = [](const std::string& node, int from, int to) {
    return refusal(model_of("g (float[2,3,5] X) => (float[2,3,L] Y) {" + node + "}", {{"s", normal({1})}}, from),
                   {.opset = to});
  };
  CHECK_SAYS(raising("Y = Hardmax <axis = 1> (X)", 11, 13), "cannot raise Hardmax 'Y' from opset 11 to 13");
  CHECK_SAYS(raising("_, Y = Dropout (X)", 9, 10), "its mask");
  CHECK_SAYS(raising("_, Y = Dropout (X)", 11, 12), "its mask");
  for (const char* node : {"Y = Affine <alpha = 0.5> (X)", "Y = DynamicSlice (X, s, s)", "Y = Scale (X)"}) {
    CHECK_SAYS(raising(node, 9, 10), "no longer exists");
  }
  if (newest_opset() < 21) return;
  CHECK_SAYS(
      raising("Y = AveragePool <kernel_shape = [2], strides = [2], ceil_mode = 1, count_include_pad = 1> (X)", 17, 19),
      "last window");
  CHECK_SAYS(raising("Y = GroupNormalization <num_groups = 1> (X, s, s)", 18, 21), "scale and bias");
}

TEST_CASE("attributes that become operands take the type of the data") {
  for (const auto& [node, type] :
       std::vector<std::pair<std::string, Type>>{{"Clip <min = -0.2, max = 0.3>", Type::float16},
                                                 {"Clip <min = 0.0>", Type::float16},
                                                 {"Pad <pads = [1, 2], value = 1.5>", Type::float16},
                                                 {"Pad <pads = [1, 2]>", Type::float64}}) {
    const std::string name = type == Type::float16 ? "float16" : "double";
    const ModelProto model =
        model_of(fmt::format("g ({}[8] X) => ({}[L] Y) {{ Y = {} (X) }}", name, name, node), {}, 10);
    agreeing(model, {{"X", normal({8}, 0.5, type)}}, {.opset = 13});
  }
}

TEST_CASE("an absent last operand stays absent") {
  if (newest_opset() < 18) return;
  const ModelProto model = model_of("g (float[4] X) => (float[2] Y, float[2] Z) { Y, Z = Split (X, _) }", {}, 13);
  agreeing(model, {{"X", normal({4})}}, {.opset = 18});
}

TEST_CASE("a float16 Clip still lets infinity through") {
  const NamedTensors feeds{{"X", real_tensor(Type::float16, {-HUGE_VAL, -1, 2, HUGE_VAL}, {4})}};
  for (const auto& [node, opset] : std::map<std::string, int>{{"Clip <min = 0.0> (X)", 10}, {"Clip (X, low)", 11}}) {
    const ModelProto model =
        model_of("g (float16[4] X) => (float16[4] Y) { Y = " + node + " }", {{"low", scalar(Type::float16, 0)}}, opset);
    const ModelProto result = checked(model, {.opset = 13}).model;
    if (has_runtime()) CHECK(to_reals(run(result, feeds).at("Y")) == to_reals(run(model, feeds).at("Y")));
  }
}

TEST_CASE("of two imports of the standard operators the last counts") {
  ModelProto model = plain_layer("GRU", "", 11);
  auto& second = *model.add_opset_import();
  second.set_domain("ai.onnx");
  second.set_version(13);
  CHECK_SAYS(agreeing(model, {{"X", normal({5, 2, 3})}}).warnings(), "read as opset 13");
}

TEST_CASE("a model in which nothing is converted keeps its opset") {
  const ModelProto plain = model_of("g (float[4] X) => (float[4] Y) { Y = Relu (X) }", {}, 7);
  CHECK(opset_of(checked(plain).model) == 7);
  CHECK(opset_of(checked(plain, {.quantize = Quantize::int8}).model) == 7);
  CHECK(opset_of(checked(plain, {.opset = 8}).model) == 8);
  CHECK(opset_of(checked(plain_layer("GRU", "", 7), {.keep = {"GRU"}}).model) == 7);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
