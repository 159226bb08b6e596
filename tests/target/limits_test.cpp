// The keys of a target file that go beyond single operators, and the decompositions that meet its limits.

#include <cmath>

#include "tests/support/layer_case.hpp"
#include "tests/support/target_file.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

std::string avoiding(const std::string& uses) {
  return fmt::format(R"({{"operators": ["*"], "avoid": {{{}}}}})", uses);
}

TEST_CASE("Concats and Splits become trees that keep to a limit") {
  const TargetFile file;
  const NamedTensors feeds{{"X", normal({23, 2, 3})}};
  for (const int most : {2, 3, 7, 22}) {
    const std::string keys =
        fmt::format(R"(, "avoid": {{"Concat": ["operands>{0}"], "Split": ["results>{0}"]}})", most);
    const Options options = file.with(R"(, "Split")", keys, {.dims = {{"T", 23}, {"N", 2}}});
    const ModelProto result = agreeing(plain_layer("RNN"), feeds, options).model;
    int widest = 0;
    for (const NodeProto& node : result.graph().node()) {
      if (is_any_op(node, {"Concat", "Split"})) widest = std::max({widest, node.input_size(), node.output_size()});
    }
    CHECK(widest == most);
    CHECK(count(result, "Slice") == 0);
  }
}

TEST_CASE("a convolution gets channels of zeros, up to a multiple that the target takes") {
  const TargetFile file;
  for (const char* op : {"Conv", "ConvTranspose"}) {
    const ModelProto model = model_of(fmt::format("g (float[1,6,9] X) => (float[1,6,?] Y) {{ Y = {} (X, K, B) }}", op),
                                      {{"K", normal({6, 6, 3})}, {"B", normal({6})}});
    const Options options = file.holding(avoiding(fmt::format(R"("{}": ["X[1]%16!=0"])", op)));
    CHECK(op_types(agreeing(model, {{"X", normal({1, 6, 9})}}, options).model.graph()) == fmt::format("Pad {}", op));
  }
}

TEST_CASE("the bounds of a Slice are cut to int32, also on a dynamic axis") {
  const TargetFile file;
  const Options options = file.holding(avoiding(R"("*": ["integers>2147483647"])"));
  for (const Ints& cut : {Ints{1, INT64_MAX, 1}, Ints{-2, INT64_MIN, -1}, Ints{INT64_MIN, -1, 2}}) {
    const ModelProto model = model_of("g (float[T,2] X) => (float[?,2] Y) { Y = Slice (X, start, end, axis, step) }",
                                      {{"start", int_list({cut[0]})},
                                       {"end", int_list({cut[1]})},
                                       {"axis", int_list({0})},
                                       {"step", int_list({cut[2]})}});
    CHECK(op_types(agreeing(model, {{"X", normal({5, 2})}}, options).model.graph()) == "Slice");
  }
}

TEST_CASE("a value is copied only if its Reshape regroups it") {
  for (const auto& [shape, nodes] : {std::pair{Ints{3, 4}, "Reshape Mul Relu"}, {Ints{2, 1, 6}, "Reshape Relu"}}) {
    const ModelProto model = model_of(
        fmt::format("g (float[2,6] X) => (float[{}] Y) {{ a = Reshape (X, s) Y = Relu (a) }}", fmt::join(shape, ",")),
        {{"s", int_list(shape)}});
    CHECK(op_types(agreeing(model, {{"X", normal({2, 6})}}, {.target = "webgl"}).model.graph()) == nodes);
  }
}

TEST_CASE("only the second activation after a Conv is kept apart from it") {
  for (const auto& [text, nodes] : {std::pair{"Y = Relu (c)", "Conv Relu"},
                                    {"a = Relu (c) Y = Tanh (a)", "Conv Relu Neg Neg Tanh"},
                                    {"a = Relu (c) b = Add (a, X) Y = Tanh (b)", "Conv Relu Add Tanh"},
                                    {"a = Sigmoid (c) b = Mul (c, a) Y = Erf (b)", "Conv Sigmoid Mul Neg Neg Erf"}}) {
    const ModelProto model = model_of(
        fmt::format("g (float[1,4,5] X) => (float[1,4,5] Y) {{ c = Conv <kernel_shape = [1]> (X, W) {} }}", text),
        {{"W", normal({4, 4, 1})}});
    CHECK(op_types(agreeing(model, {{"X", normal({1, 4, 5})}}, {.target = "webgpu"}).model.graph()) == nodes);
  }
}

TEST_CASE("a Where as a Gather lets no NaN through from the side that is not chosen") {
  const ModelProto model =
      model_of("g (float[2,3] X) => (float[2,3] Y) { c = Greater (X, k) l = Log (X) Y = Where (c, l, k) }",
               {{"k", real_tensor(Type::float32, {0, 0.1, 0.2}, {3})}});
  const Tensor x = real_tensor(Type::float32, {-1, 2, 0.15, 3, -4, 5}, {2, 3});
  CHECK(count(agreeing(model, {{"X", x}}, {.target = "webgl"}).model, "Where") == 0);
}

TEST_CASE("a Cast to integers gets whole numbers, rounded towards zero") {
  const ModelProto model = model_of("g (float[4] X) => (int32[4] Y) { Y = Cast <to = 6> (X) }");
  const Tensor x = real_tensor(Type::float32, {-2.7, -0.2, 0.9, 3.5}, {4});
  CHECK(count(agreeing(model, {{"X", x}}, {.target = "webgl"}).model, "Floor") == 3);
}

TEST_CASE("Erf is approximated within what the report says, and only for a target") {
  const ModelProto model = model_of("g (float[T] X) => (float[T] Y) { Y = Erf (X) }");
  std::vector<double> x{1e-20, -1e30, 1e30};
  for (int at = -3000; at <= 3000; ++at) x.push_back(at / 500.0);
  const Tensor input = real_tensor(Type::float32, x, {std::ssize(x)});
  const Converted result = checked(model, {.dims = {{"T", std::ssize(x)}}, .target = "qnn"});
  CHECK_SAYS(result.report.approximations.at(0), "right to about 3e-7");
  CHECK_SAYS(refusal(model, {.opset = 8}), "Erf");
  if (!has_runtime()) return;
  std::ranges::transform(to_reals(input), x.begin(), [](double each) { return std::erf(each); });
  const NamedTensors got = run(result.model, {{"X", input}});
  check_close(got, {{"Y", real_tensor(Type::float32, x, input.shape())}}, 3.5e-7);
  CHECK(to_reals(got.at("Y"))[0] / x[0] == doctest::Approx(1).epsilon(1e-6));
}

TEST_CASE("an STFT of a dynamic length becomes a Conv, with each of ONNX's windows") {
  for (const char* window : {"HannWindow", "HammingWindow <periodic = 0>", "BlackmanWindow"}) {
    const ModelProto model = model_of(
        fmt::format("g (float[N,T,1] X) => (float[N,?,9,2] Y) {{ w = {} (size) Y = STFT <onesided = 1> (X, step, w) }}",
                    window),
        {{"size", int64(16)}, {"step", int64(5)}});
    const Converted result = agreeing(model, {{"X", normal({2, 47, 1})}}, {.target = "sentis"});
    CHECK(op_types(result.model.graph()) == "Transpose Conv Transpose Reshape");
    CHECK_SAYS(result.report.approximations.at(0), "STFT is a Conv");
  }
}

TEST_CASE("an ArrayFeatureExtractor becomes a Gather, and the layer behind it knows its sizes") {
  ModelProto model = model_of(
      "g (float[4,2,5] X) => (float[4,1,2,4] Y) { x = ai.onnx.ml.ArrayFeatureExtractor (X, columns) "
      "Y = GRU <hidden_size = 4> (x, W, R, B) }",
      weights("GRU", 3, 4, {{"columns", int_list({4, 0, 2})}}));
  auto& ml = *model.add_opset_import();
  ml.set_domain("ai.onnx.ml");
  ml.set_version(1);
  CHECK(agreeing(model, {{"X", normal({4, 2, 5})}}, {.target = "onnx2torch"}).model.opset_import_size() == 1);
}

TEST_CASE("random layers for a runtime that has only forward ones agree with the reference") {
  const TargetFile file;
  const Options options =
      file.holding(avoiding(R"("RNN": ["direction"], "GRU": ["direction"], "LSTM": ["direction"])"));
  for (int compared = 0; compared < cases(120);) {
    const LayerCase layer = random_layer();
    if (!layer.runs_natively() || layer.direction == "forward" || layer.opset < 10) continue;
    INFO(layer.description());
    const Converted result = checked(layer.model(), options);
    CHECK(count(result.model, layer.op) == layer.directions());
    CHECK(result.report.nodes[0].native_op == layer.op);
    check_close(run(result.model, layer.feeds()), reference(layer));
    ++compared;
  }
}

TEST_CASE("a layer with the batch first is split into forward ones too") {
  const ModelProto model = model_of(
      R"(g (float[N,T,3] X, float[N,2,4] h) => (float[N,T,2,4] Y, float[N,2,4] H) {
        Y, H = GRU <hidden_size = 4, direction = "bidirectional", layout = 1> (X, W, R, _, _, h) })",
      {{"W", normal({2, 12, 3})}, {"R", normal({2, 12, 4})}});
  const ModelProto result = checked(model, TargetFile().holding(avoiding(R"("GRU": ["direction"])"))).model;
  CHECK(count(result, "GRU") == 2);
  // ONNX Runtime has no kernel for this layout, so both run as Scans.
  const NamedTensors feeds{{"X", normal({3, 5, 3})}, {"h", normal({3, 2, 4})}};
  check_close(run(checked(result).model, feeds), run(checked(model).model, feeds));
}

TEST_CASE("a fallback takes what the runtime lacks, and not what it gets wrong") {
  const TargetFile file;
  const ModelProto model = model_of("g (float[3] X) => (float[3] Y) { a = Sinh (X) Y = Cosh (a) }");
  const Converted result = checked(model, file.with("", R"(, "fallback": true)"));
  CHECK_SAYS(result.warnings(), "leaves to the processor: Cosh (1 node), Sinh (1 node)");
  for (const char* keys : {R"(, "fallback": ["Sinh"])", R"(, "fallback": true, "wrong": {"Cosh": ["rank 1"]})"}) {
    const std::string message = refusal(model, file.with("", keys));
    CHECK_SAYS(message, "does not run: Cosh");
    CHECK(message.find("Sinh") == std::string::npos);
  }
}

TEST_CASE("a recurrence of a dynamic length is left to the processor, if the runtime does that") {
  const NamedTensors feeds{{"X", normal({5, 2, 3})}};
  const Converted layer = agreeing(plain_layer("RNN"), feeds, {.target = "webgpu"});
  CHECK(layer.report.unsupported == std::map<std::string, int64_t>{{"RNN", 1}});
  CHECK_SAYS(layer.warnings(), "--dim T=?");
  const ModelProto hard = plain_layer("GRU", R"(activations = ["HardSigmoid", "Tanh"])");
  CHECK(agreeing(hard, feeds, {.target = "webgpu"}).report.unsupported.contains("Scan"));
  for (const char* target : {"webgpu-jsep", "nnapi"}) {
    CHECK_SAYS(refusal(plain_layer("RNN"), {.target = target}), "--dim T");
  }
}

TEST_CASE("an input of a type that the target does not take is refused") {
  const ModelProto model =
      model_of("g (int64[3] X) => (float[3,4] Y) { Y = Gather (table, X) }", {{"table", normal({5, 4})}});
  CHECK_SAYS(refusal(model, {.target = "webgl"}), "takes no input or output of int64, as 'X' is");
  CHECK_SAYS(refusal(model, TargetFile().with("", R"(, "io_types": ["float"])")), "'float', which is no type");
}

TEST_CASE("a target's name may be in any letter case, and a slip gets the nearest one") {
  CHECK(checked(plain_layer("GRU"), {.target = "TensorRT"}).report.nodes[0].outcome == Outcome::native);
  for (const auto& [typed, meant] :
       {std::pair{"opnevino", "openvino"}, {"web-GPU", "webgpu"}, {"tract-0.22", "tract-0.23"}, {"rknn2", "rknn"}}) {
    CHECK_SAYS(refusal(plain_layer("GRU"), {.target = typed}), fmt::format("(did you mean '{}'?)", meant));
  }
  CHECK(refusal(plain_layer("GRU"), {.target = "mediatek"}).find("did you mean") == std::string::npos);
}

TEST_CASE("a refusal advises no opset that the target cannot read") {
  const ModelProto model = model_of("g (float[3] X) => (float[3] Y) { Y = CumSum (X, axis) }", {{"axis", int64(0)}});
  const std::string message = refusal(model, {.target = "opencv4", .allow_unsupported = true});
  CHECK_SAYS(message, "'opencv4' reads no later opset");
  CHECK(message.find("--opset") == std::string::npos);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
