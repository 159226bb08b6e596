// Seeded sweeps over the whole attribute space. --rand-seed=N gives other cases.

#include "tests/support/layer_case.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

double tolerance_of(Type type) {
  return std::map<Type, double>{
      {Type::float64, 1e-10}, {Type::float32, 1e-5}, {Type::float16, 1e-3}, {Type::bfloat16, 8e-3}}
      .at(type);
}

void check_against_reference(const LayerCase& layer, const Options& options = {}) {
  INFO(layer.description());
  const Converted result = checked(layer.model(), options);
  CHECK(count(result.model, layer.op) == 0);
  const int64_t scans = result.report.nodes[0].merged ? 1 : layer.directions();
  CHECK(count(result.model, "Scan") == (options.to.value_or(Form::scan) == Form::scan ? scans : 0));
  CHECK(count(result.model, "Loop") == (options.to == Form::loop ? layer.directions() : 0));
  CHECK(opset_of(result.model) == options.opset.value_or(std::max(layer.opset, 9)));
  check_close(run(result.model, layer.feeds()), reference(layer), tolerance_of(layer.type));
}

TEST_CASE("the reference agrees with the kernels of ONNX Runtime") {
  for (int compared = 0; compared < 150;) {
    const LayerCase layer = random_layer();
    if (!layer.runs_natively()) continue;
    INFO(layer.description());
    check_close(run(layer.model(), layer.feeds()), reference(layer));
    ++compared;
  }
}

TEST_CASE("random layers as Scans agree with the reference") {
  for (int trial = 0; trial < cases(400); ++trial) check_against_reference(random_layer());
}

TEST_CASE("random layers unrolled agree with the reference") {
  for (int trial = 0; trial < cases(150); ++trial) {
    const LayerCase layer = random_layer();
    Options options{.to = Form::unroll};
    if (!layer.has_fixed_shape) options.dims["T"] = layer.steps;
    check_against_reference(layer, options);
  }
}

TEST_CASE("random layers as Loops agree with the reference") {
  for (int trial = 0; trial < cases(150); ++trial) {
    check_against_reference(random_layer(), {.to = Form::loop, .simplify = chance(0.5)});
  }
}

TEST_CASE("random layers at a lower opset agree with the reference") {
  for (int trial = 0; trial < cases(150); ++trial) {
    const LayerCase layer = random_layer();
    // Before that, ONNX Runtime has few kernels for double.
    const auto opset = static_cast<int>(between(layer.type == Type::float64 ? 13 : 9, 14));
    check_against_reference(layer, {.to = one_of<Form>({Form::scan, Form::loop}), .opset = opset});
  }
}

TEST_CASE("random layers at the newest opsets agree with the reference") {
  if (!has_runtime()) return;
  for (int trial = 0; trial < cases(80); ++trial) {
    LayerCase layer = random_layer();
    layer.opset = static_cast<int>(between(18, 24));
    if (layer.opset >= 22 && layer.type == Type::float16) {
      layer.type = Type::bfloat16;
      for (auto& [name, tensor] : layer.operands) {
        if (name != "lengths") tensor = cast(tensor, layer.type);
      }
    }
    check_against_reference(layer);
  }
}

TEST_CASE("verification passes every correct conversion whatever ONNX Runtime lacks") {
  if (!has_runtime()) return;
  for (int trial = 0; trial < cases(100); ++trial) {
    LayerCase layer = random_layer();
    layer.clip = 0.8F;  // Unbounded activations could overflow on the longer inputs that it makes up.
    INFO(layer.description());
    CHECK_NOTHROW(convert(bytes_of(layer.model()), {.verify = true}));
  }
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
