#include "onnx_rewrite/analysis/schema.hpp"
#include "tests/support/support.hpp"

namespace scanify {
namespace {

TEST_CASE("raising the opset keeps the meaning of the other nodes") {
  for (const char* nodes :
       {"Y = Softmax <axis = 1> (X)", "Y = Clip <min = -0.2, max = 0.3> (X)", "Y = ReduceSum <axes = [1]> (X)",
        "Y = Slice <starts = [1], ends = [3], axes = [2]> (X)", "a, Y = Split <axis = 3, split = [1, 3]> (X)",
        "Y = Pad <pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 1.5> (X)",
        R"(Y = Pad <pads = [0, 0, 1, 0, 0, 0, 0, 2], mode = "edge", value = 1.5> (X))", "Y = Upsample (X, scales)",
        R"(Y = Upsample <mode = "linear"> (X, scales))", "Y = Dropout <ratio = 0.3> (X)"}) {
    INFO(std::string(nodes));
    const ModelProto model = model_of(cat("g (float[2,3,4,4] X) => (float[A,B,C,D] Y) {", nodes, "}"),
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
    const ModelProto model = model_of(cat("g (", name, "[8] X) => (", name, "[L] Y) { Y = ", node, " (X) }"), {}, 10);
    agreeing(model, {{"X", normal({8}, 0.5, type)}}, {.opset = 13});
  }
}

}  // namespace
}  // namespace scanify
