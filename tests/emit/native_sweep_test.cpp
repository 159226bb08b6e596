// Random layers, made Scans and back. --rand-seed=N gives other cases.

#include <algorithm>

#include "tests/support/layer_case.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

double tolerance_of(const LayerCase& layer) { return layer.type == Type::float16 ? 1e-3 : 1e-5; }

bool has_any(const LayerCase& layer, const std::set<std::string>& activations) {
  return std::ranges::any_of(layer.activations,
                             [&](const NamedActivation& each) { return activations.contains(each.name); });
}

TEST_CASE("the Scans of a layer become that layer again") {
  for (int trial = 0; trial < cases(250); ++trial) {
    const LayerCase layer = random_layer();
    INFO(layer.description());
    const Converted result = checked(checked(layer.model()).model, {.to = Form::native});
    check_close(run(result.model, layer.feeds()), reference(layer), tolerance_of(layer));
    // Those are spelled out in a Scan, or overflow in ONNX Runtime's kernels.
    if (layer.type == Type::float64 || has_any(layer, {"Affine", "ScaledTanh", "ThresholdedRelu", "Softplus"})) {
      continue;
    }
    INFO(result.report.nodes[0].reason);
    CHECK(count(result.model, "Scan") == 0);
    if (layer.steps > 1) CHECK(count(result.model, layer.op) == 1);
  }
}

TEST_CASE("for ONNX Runtime a layer is native only if that runs it right") {
  for (int trial = 0; trial < cases(150); ++trial) {
    const LayerCase layer = random_layer();
    INFO(layer.description());
    const bool is_target = chance(0.5);
    const Converted result =
        checked(layer.model(), is_target ? Options{.target = "onnxruntime"} : Options{.to = Form::native});
    check_close(run(result.model, layer.feeds()), reference(layer), tolerance_of(layer));
    CHECK(result.report.unsupported.empty());
    const bool is_run = layer.type != Type::float64 && !layer.batch_first && !has_any(layer, {"Softplus"});
    if (is_run && (!is_target || layer.op != "RNN")) CHECK(count(result.model, layer.op) == 1);
  }
}

TEST_CASE("Softplus overflows in the kernels of ONNX Runtime, and not in its target's result") {
  if (!has_runtime()) return;
  const ModelProto model = plain_layer("GRU", R"(activations = ["Sigmoid", "Softplus"])");
  const NamedTensors loud{{"X", normal({2, 8, 3}, 500)}};
  CHECK(!all_finite(run(model, loud).at("Y")));
  CHECK(all_finite(run(checked(model, {.target = "onnxruntime"}).model, loud).at("Y")));
}

TEST_CASE("for ONNX Runtime an RNN is a Scan only where that is faster") {
  const auto scans = [](int64_t hidden, int64_t steps, int64_t batch, std::optional<Form> form = {}) {
    const ModelProto model = model_of(
        fmt::format("g (float[{1},{2},3] X) => (float[{1},1,{2},{0}] Y) {{ Y = RNN <hidden_size = {0}> (X, W, R, B) }}",
                    hidden, steps, batch),
        weights("RNN", 3, hidden));
    return count(checked(model, {.to = form, .target = "onnxruntime"}).model, "Scan");
  };
  CHECK(scans(128, 50, 1) == 1);
  CHECK(scans(16, 50, 16) == 1);
  CHECK(scans(16, 50, 1) == 0);
  CHECK(scans(128, 1, 1) == 0);
  CHECK(scans(128, 50, 1, Form::native) == 0);
}

TEST_CASE("only a default result that is slower in ONNX Runtime says so") {
  const Converted slower = checked(plain_layer("LSTM"));
  REQUIRE(slower.report.hints.size() == 1);
  CHECK_SAYS(slower.report.hints[0], "--target onnxruntime");
  CHECK(slower.warnings().empty());
  CHECK(checked(plain_layer("LSTM"), {.target = "onnxruntime"}).report.hints.empty());
  CHECK(checked(plain_layer("LSTM"), {.keep = {"LSTM"}}).report.hints.empty());
  const ModelProto large =
      model_of("g (float[T,1,3] X) => (float[T,1,1,512] Y) { Y = GRU <hidden_size = 512> (X, W, R, B) }",
               weights("GRU", 3, 512));
  CHECK(checked(large).report.hints.empty());
}

TEST_CASE("16-bit weights stay 16-bit there and back") {
  NamedTensors constants;
  for (const auto& [name, tensor] : weights("LSTM", 64, 64)) constants.emplace(name, cast(tensor, Type::float16));
  const ModelProto model = model_of(
      "g (float16[T,1,64] X) => (float16[T,1,1,64] Y) { Y = LSTM <hidden_size = 64> (X, W, R, B) }", constants);
  const ModelProto back = checked(checked(model).model, {.to = Form::native}).model;
  CHECK(count(back, "LSTM") == 1);
  CHECK(back.ByteSizeLong() < model.ByteSizeLong() + 8000);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
