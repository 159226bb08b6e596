#include "onnx_rewrite/file/load.hpp"
#include "src/target/restriction.hpp"
#include "tests/support/target_file.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

TEST_CASE("a target gets the least change that it runs") {
  const TargetFile file;
  const auto outcome_for = [&](const std::string& operators, const std::string& keys = "") {
    const Options options = file.with(operators, keys, {.dims = {{"T", 5}, {"N", 2}}});
    const Converted result =
        agreeing(plain_layer("GRU", R"(direction = "reverse")"), {{"X", normal({5, 2, 3})}}, options);
    CHECK(result.warnings() == "");
    return result.report.nodes.at(0).outcome;
  };
  const std::string loop = R"(, "Loop", "Gather", "Identity")";
  const std::string all = loop + R"(, "Scan", "GRU")";
  CHECK(outcome_for(all) == Outcome::native);
  CHECK(outcome_for(all, R"(, "avoid": {"GRU": ["clip", "direction=bidirectional"]})") == Outcome::native);
  CHECK(outcome_for(all, R"(, "avoid": {"GRU": ["direction"]})") == Outcome::native);
  CHECK(outcome_for(all, R"(, "avoid": {"GRU": ["B"]})") == Outcome::scan);
  CHECK(outcome_for(all, R"(, "opset": 9, "avoid": {"GRU": ["B"], "Scan": ["scan_input_directions"]})") ==
        Outcome::scan);
  CHECK(outcome_for(all, R"(, "avoid": {"GRU": ["B"], "Scan": ["holding Tanh"]})") == Outcome::loop);
  CHECK(outcome_for(loop) == Outcome::loop);
  CHECK(outcome_for(R"(, "Scan")", R"(, "avoid": {"Scan": ["holding Tanh"]})") == Outcome::unrolled);
  CHECK(outcome_for(R"(, "Scan")", R"(, "opset": 8)") == Outcome::unrolled);
  CHECK(outcome_for("") == Outcome::unrolled);
}

TEST_CASE("what a target lacks is refused with its cause, or listed if that is allowed") {
  const ModelProto model = model_of(R"(g (float[T,3] X, int64[1] n) => (float[M,3] Y) {
    a = Erf (X) b = Erf (a) Y = Slice (b, zero, n) })",
                                    {{"zero", int_list({0})}});
  const TargetFile file;
  const std::string keys = R"(, "fixed_shapes": true, "avoid": {"Slice": ["variable ends"]})";
  CHECK_SAYS(refusal(model, file.with("", keys)), "Erf (2 nodes), Slice with variable ends (1 node)");
  CHECK(checked(model, file.with("", keys + R"(, "fallback": true)")).report.unsupported.size() == 2);
  const Converted result = checked(model, file.with(R"(, "Matmul")", keys, {.allow_unsupported = true}));
  CHECK(result.report.unsupported == std::map<std::string, int64_t>{{"Erf", 2}, {"Slice", 1}});
  CHECK_SAYS(result.warnings(), "Erf (2 nodes), Slice with variable ends (1 node)");
  CHECK_SAYS(result.warnings(), "needs inputs of fixed shapes; give --dim T=?");
  CHECK_SAYS(result.warnings(), "no operator of ONNX: 'Matmul'");
}

TEST_CASE("a decomposition is not used where it would be wrong") {
  const TargetFile file;
  const auto unsupported = [&](const std::string& graph) {
    const ModelProto model = model_of(graph, {{"k", scalar(Type::float32, 41)}});
    return checked(model,
                   file.with(R"(, "Floor", "Neg")", R"(, "avoid": {"Sub": ["uint8"]})", {.allow_unsupported = true}))
        .report.unsupported.size();
  };
  CHECK(unsupported("g (float[4] X) => (float[4] Y) { Y = Div (X, k) }") == 0);
  CHECK(unsupported("g (float[4] X) => (float[4] Y) { q = Div (X, k) r = Add (q, k) Y = Floor (r) }") == 1);
  CHECK(unsupported("g (float[4] X) => (float[8] Y) { q = Div (X, k) r = Concat <axis = 0> (q, X) Y = Floor (r) }") ==
        1);
  CHECK(unsupported("g (float[4] X) => (float[2] A, float[2] Y) { q = Div (X, k) A, r = Split (q) Y = Floor (r) }") ==
        1);
  CHECK(unsupported("g (uint8[4] A, uint8[4] B) => (uint8[4] Y) { Y = Sub (A, B) }") == 1);
}

TEST_CASE("a restriction finds an operator of another domain") {
  const ModelProto model = model_of("g (float[2] X) => (float[2] Y) { Y = com.microsoft.Gelu (X) }");
  CHECK_SAYS(
      refusal(model, TargetFile().holding(R"({"operators": ["*"], "avoid": {"com.microsoft:Gelu": ["float32"]}})")),
      "Gelu with float32");
}

TEST_CASE("a target may need every input to be read") {
  const ModelProto model = model_of("g (float[2] X, float[1] idle) => (float[2] Y) { Y = Tanh (X) }");
  const TargetFile file;
  CHECK_SAYS(refusal(model, file.with("", R"(, "all_inputs_read": true)")), "take out 'idle' with --set idle=0");
  CHECK(checked(model, file.with("", R"(, "all_inputs_read": true)", {.set = {{"idle", "0"}}})).warnings().empty());
}

TEST_CASE("int8 takes the form that the target has") {
  const TargetFile file;
  const ModelProto model = model_of(
      "g (float[3,1,64] X) => (float[3,1,1,64] Y) { Y = GRU <hidden_size = 64> (X, W, R, B) }", weights("GRU", 64, 64));
  const Options int8{.quantize = Quantize::int8, .verify = can_verify()};
  const auto converted_for = [&](const std::string& operators, const std::string& keys = "") {
    const Converted result = agreeing(model, {{"X", normal({3, 1, 64})}}, file.with(operators, keys, int8), 0.05);
    CHECK(result.report.nodes.at(0).quantized);
    CHECK(result.report.unsupported.empty());
    CHECK(result.model.ByteSizeLong() < model.ByteSizeLong() / 2);
    return result.model;
  };
  CHECK(count(converted_for(R"(, "DynamicQuantizeLinear", "MatMulInteger", "Cast")"), "MatMulInteger") > 0);
  for (const char* keys : {"", R"(, "opset": 10)", R"(, "avoid": {"DequantizeLinear": ["int8"]})"}) {
    CHECK(count(converted_for(R"(, "DequantizeLinear", "GRU")", keys), "DequantizeLinear") == 6);
  }
  CHECK_SAYS(refusal(model, file.with("", "", int8)), "cannot run 8-bit weights");

  // It cannot give each row a scale of its own, so only the weights are rounded.
  const Options no_reductions = file.with(R"(, "DynamicQuantizeLinear", "MatMulInteger", "Cast")", "",
                                          {.quantize = Quantize::int8, .dims = {{"T", 3}, {"N", 2}}});
  const Converted batched = agreeing(plain_layer("GRU"), {{"X", normal({3, 2, 3})}}, no_reductions, 0.05);
  CHECK(batched.report.nodes.at(0).quantized);
  CHECK(count(batched.model, "MatMulInteger") == 0);
}

TEST_CASE("a target file may come from any editor") {
  const TargetFile file;
  const std::string text = "{\r\n// From the vendor.\r\n\"operators\": [\"ai.onnx:GRU\"]\r\n}";
  std::string wide = "\xFF\xFE";
  for (const char letter : text) wide += {letter, '\0'};
  for (const std::string& bytes : {"\xEF\xBB\xBF" + text, wide}) {
    CHECK(checked(plain_layer("GRU"), file.holding(bytes)).report.nodes.at(0).outcome == Outcome::native);
  }
}

TEST_CASE("a wrong target file is refused with the cause") {
  const TargetFile file;
  const auto refusal_of = [&](const std::string& text) { return refusal(plain_layer("GRU"), file.holding(text)); };
  const auto refusal_with = [&](const std::string& keys) { return refusal(plain_layer("GRU"), file.with("", keys)); };
  CHECK_SAYS(refusal_of("Add\nMul"), "npu.json' as a target: it is no JSON");
  CHECK_SAYS(refusal_of(R"(["Add"])"), "must be an object");
  CHECK_SAYS(refusal_of("{}"), "lists no 'operators'");
  CHECK_SAYS(refusal_of(std::string(100'000, '[')), "nested too deep");
  CHECK_SAYS(refusal_with(R"(, "opsets": 11)"), "no key 'opsets'");
  CHECK_SAYS(refusal_with(R"(, "opset": 11.5)"), "'opset' must be a whole number");
  CHECK_SAYS(refusal_with(R"(, "opset": 11, "opset": 13)"), "'opset' twice");
  CHECK_SAYS(refusal_with(R"(, "avoid": {"Gemm": ["C"]})"), "which 'operators' does not list");
  CHECK_SAYS(refusal_with(R"(, "avoid": {"Slice": ["negative step"]})"), "no attribute or input 'step'");
  for (const auto& [avoid, slip] : {std::pair{R"("RelU": ["rank 1"])", "'RelU'"},
                                    {R"("*": ["dilation"])", "'dilation'"},
                                    {R"("GRU": ["direction=backward"])", "'backward'"},
                                    {R"("Softmax": ["axis=last"])", "'last'"},
                                    {R"("Scan": ["holding Were"])", "'Were'"},
                                    {R"("Cast": ["to=INT64"])", "'INT64'"},
                                    {R"("Relu": ["outer values"])", "never applies to Relu"},
                                    {R"("Conv": ["variable group"])", "'group'"}}) {
    CHECK_SAYS(refusal_of(fmt::format(R"({{"operators": ["*"], "avoid": {{{}}}}})", avoid)), slip);
  }
  CHECK_SAYS(refusal_with(R"(, "avoid": {"Slice": ["data[0]%4=4"]})"), "is no remainder of a size");
  CHECK_SAYS(refusal_with(R"(, "wrong": {"Slice": ["X[0]>1"]})"), "Slice has no input 'X'");
  CHECK_SAYS(refusal_with(R"(, "faults": ["is slow"])"), "no fault 'is slow'");
  CHECK_SAYS(refusal_with(R"(, "avoid": {"Slice": ["backward steps"]})"), "nothing that can be avoided");
  CHECK_SAYS(refusal_with(R"(, "slow": {"Slice": ["steps"]})"), "only for RNN, GRU and LSTM");
  CHECK_SAYS(refusal(plain_layer("GRU"), {.target = "npu"}), "one of coreml, nnapi");
  CHECK_SAYS(refusal(plain_layer("GRU"), {.target = "missing.json"}), "missing.json");
}

TEST_CASE("each word of a restriction holds for some nodes and not for others") {
  struct Row {
    const char* text;
    const char* applies;
    const char* does_not;
  };
  const NamedTensors constants{
      {"k", normal({3})}, {"each", normal({2, 1})}, {"back", int_list({-1})}, {"two", int_list({0, 1})}};
  for (const auto& [text, applies, does_not] :
       std::vector<Row>{{"alpha", "Elu <alpha = 2.0> (X)", "Elu <alpha = 1.0> (X)"},
                        {"strides", "MaxPool <strides = [2]> (X)", "MaxPool <strides = [1]> (X)"},
                        {"axis=-1", "Softmax (X)", "Softmax <axis = 1> (X)"},
                        {"alpha=0.1", "Elu <alpha = 0.1> (X)", "Elu (X)"},
                        {"strides=2", "MaxPool <strides = [2]> (X)", "MaxPool <strides = [3]> (X)"},
                        {"axis!=-1", "Softmax <axis = 1> (X)", "Softmax (X)"},
                        {"absent axes", "ReduceSum (X)", "ReduceSum (X, back)"},
                        {"constant B", "Add (X, k)", "Add (k, X)"},
                        {"variable operand", "Add (k, X)", "Add (k, k)"},
                        {"negative axes", "ReduceSum (X, back)", "ReduceSum (X, two)"},
                        {"negative alpha", "Elu <alpha = -2.0> (X)", "Elu <alpha = 2.0> (X)"},
                        {"alpha>0.1", "Elu <alpha = 0.2> (X)", "Elu <alpha = 0.1> (X)"},
                        {"axis>1", "Softmax <axis = 2> (X)", "Softmax <axis = 1> (X)"},
                        {"several axes", "ReduceSum (X, two)", "ReduceSum (X, back)"},
                        {"fractional B", "Add (X, k)", "Add (two, two)"},
                        {"uneven pads", "MaxPool <pads = [1, 0]> (X)", "MaxPool <pads = [1, 1]> (X)"},
                        {"rank 1 B", "Add (X, k)", "Add (X, each)"},
                        {"rank 2+", "Abs (X)", "Abs (k)"},
                        {"int64", "Shape (X)", "Abs (X)"},
                        {"free sizes", "Abs (X)", "Abs (k)"},
                        {"unequal ranks", "Add (X, k)", "Add (X, X)"},
                        {"broadcasting", "Add (X, v)", "Add (X, k)"},
                        {"constants beyond channels", "Add (X, k)", "Add (X, each)"},
                        {"joined columns", "Abs (n)", "Abs (X)"},
                        {"not rank 1", "Abs (X)", "Abs (k)"},
                        {"X from Concat", "Abs (n)", "Abs (X)"},
                        {"foldable", "Abs (k)", "Abs (X)"},
                        {"foldable B", "Add (X, k)", "Add (k, X)"},
                        {"several rows B", "Add (X, each)", "Add (X, k)"},
                        {"operands>2", "Max (X, k, v)", "Max (X, k)"},
                        {"size>3", "Abs (n)", "Abs (X)"},
                        {"alpha<0.5", "Elu <alpha = 0.2> (X)", "Elu <alpha = 0.5> (X)"},
                        {"X[-1]>3", "Abs (n)", "Abs (X)"},
                        {"X[0]>3", "Abs (X)", "Abs (k)"},
                        {"X[2]%2=0", "Abs (n)", "Abs (X)"},
                        {"operands%2!=0", "Max (X, k, v)", "Max (X, k)"},
                        {"inputs of a group>1", "Conv (X, X)", "Conv <group = 2> (X, X)"},
                        {"integers>5", "MaxPool <pads = [-6, 0]> (X)", "ReduceSum (X, two)"},
                        {"of shapes", "Shape (X)", "ArgMax (X)"},
                        {"elementwise", "Abs (X)", "Softmax (X)"},
                        {"equal shapes", "Add (v, k)", "Add (X, k)"},
                        {"skipped operands", "Clip (X, _, k)", "Clip (X, k)"},
                        {"axes=-1", "ReduceSum (X, back)", "ReduceSum (X, two)"},
                        {"unequal batches", "MatMul (X, k)", "MatMul (X, X)"},
                        {"constant B and rank 3", "Add (X, k)", "Add (v, k)"}}) {
    for (const char* node : {applies, does_not}) {
      const std::string graph =
          fmt::format("g (float[T,2,3] X, float[3] v) => (float Y) {{ n = Concat <axis = 2> (X, X) Y = {} }}", node);
      Model model = parse_model(model_of(graph, constants).SerializeAsString());
      Editor editor(model);
      Graph main(editor);
      INFO(graph);
      CHECK(Restriction(text).applies_to(editor.graph().node(1), main) == (node == applies));
    }
  }
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
