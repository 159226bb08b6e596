#include <algorithm>
#include <cmath>

#include "onnx_rewrite/system/temporary.hpp"
#include "src/scan/int8/calibrator.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

constexpr int64_t kWidth = 32;

/// Rows as real features are: a few causes move all the inputs, and some inputs are far larger than others.
class Features {
 public:
  explicit Features(int64_t width = kWidth) : width_(width), causes_(to_reals(normal({kCauses, width}))) {
    for (size_t at = 0; at < causes_.size(); at += 8) causes_[at] *= 5;
  }

  Tensor draw(Shape shape) const {
    shape.push_back(width_);
    std::vector<double> values = to_reals(normal(shape, 0.02));
    for (size_t row = 0; row < values.size(); row += width_) {
      const std::vector<double> amounts = to_reals(normal({kCauses}));
      for (int64_t at = 0; at < kCauses * width_; ++at) {
        values[row + (at % width_)] += amounts[at / width_] * causes_[at];
      }
    }
    return real_tensor(Type::float32, values, shape);
  }

 private:
  static constexpr int64_t kCauses = 4;
  int64_t width_;
  std::vector<double> causes_;
};

/// Converts with and without samples of X [8, 4, kWidth].
struct Both {
  Both(ModelProto original, const Tensor& samples, Options options = {}) : model(std::move(original)) {
    const TemporaryFolder folder;
    options.quantize = Quantize::int8;
    nearest = checked(model, options);
    options.samples = {{write_tensor(folder.path() / "x.pb", samples), "X"}};
    calibrated = checked(model, options);
  }

  /// On other data of the same kind.
  double gain_db(const Features& features) const {
    SignalAndNoise with;
    SignalAndNoise without;
    for (int draw = 0; draw < 4; ++draw) {
      const NamedTensors feeds{{"X", features.draw({8, 4})}};
      // Behind a DequantizeLinear, the optimizer would round the inputs too.
      const auto y = [&](const ModelProto& each) { return run_lists(each, feeds, Optimization::none).at("Y").at(0); };
      with.add(y(calibrated.model), y(model));
      without.add(y(nearest.model), y(model));
    }
    return with.decibels() - without.decibels();
  }
  bool are_equal() const { return calibrated.model.SerializeAsString() == nearest.model.SerializeAsString(); }

  ModelProto model;
  Converted nearest;
  Converted calibrated;
};

ModelProto on_features(const std::string& nodes, const std::string& op = "GRU",
                       const std::string& result = "8,1,4,32") {
  return model_of(fmt::format("g (float[8,4,32] X) => (float[{}] Y) {{ {} }}", result, nodes),
                  weights(op, kWidth, kWidth,
                          {{"U", normal({kWidth, kWidth}, 0.15)},
                           {"V", normal({kWidth, kWidth}, 0.15)},
                           {"start", normal({4, kWidth})},
                           {"steps", int64(8)},
                           {"yes", scalar(Type::boolean, 1)},
                           {"far", scalar(Type::float32, 1000)}}));
}

ModelProto one_layer(const std::string& op = "GRU") {
  return on_features("Y = " + op + " <hidden_size = 32> (X, W, R, B)", op);
}

constexpr std::string_view kStep = "a = MatMul (x, U) b = MatMul (h, V) c = Add (a, b) h2 = Tanh (c) y = Identity (h2)";

TEST_CASE("calibration lessens the error on other data and adds at most a Mul") {
  if (!has_runtime()) return;
  const Features features;
  for (const char* op : {"RNN", "GRU", "LSTM"}) {
    const Both both(one_layer(op), features.draw({10, 8, 4}));
    CHECK(both.gain_db(features) > 2);
    CHECK(both.calibrated.report.nodes[0].calibration_gain_db > 2);
    auto operators = both.calibrated.report.operators;
    operators.at("Mul") -= 1;
    CHECK((operators == both.nearest.report.operators));
  }
}

TEST_CASE("calibration reaches any Scan at any depth and in each form") {
  if (!has_runtime()) return;
  const Features features;
  const std::string scan = fmt::format(
      "Scan <num_scan_inputs = 1, body = b (float[4,32] h, float[4,32] x) => (float[4,32] h2, float[4,32] y) {{ {} }}>",
      kStep);
  const std::string loop = fmt::format(R"(last, Y = Loop (steps, yes, start) <body = b (int64 t, bool go, float[4,32] h)
    => (bool go2, float[4,32] h2, float[4,32] y) {{ go2 = Identity (go) x = Gather (X, t) {} }}>)",
                                       kStep);
  const std::vector<std::pair<ModelProto, Options>> cases{
      {on_features("last, Y = " + scan + " (start, X)", "GRU", "8,4,32"), {}},
      {on_features(loop, "GRU", "8,4,32"), {.loops = true}},
      {on_features(R"(most = ReduceMax <keepdims = 0> (X) is_near = Less (most, far)
        Y = If (is_near) <then_branch = t () => (float[8,1,4,32] a) { a = GRU <hidden_size = 32> (X, W, R, B) },
                          else_branch = e () => (float[8,1,4,32] b) { b = GRU <hidden_size = 32> (X, R, W, B) }>)"),
       {}},
      {on_features(R"(Y = Loop (steps, yes) <body = b (int64 t, bool go) => (bool go2, float[8,1,4,32] y) {
        go2 = Identity (go) y = GRU <hidden_size = 32> (X, W, R, B) }>)",
                   "GRU", "8,8,1,4,32"),
       {}},
      {on_features(R"(Y = GRU <hidden_size = 32, direction = "reverse"> (X, W, R, B))"), {.to = Form::unroll}},
      {one_layer(), {.to = Form::loop, .opset = 11}},
      {one_layer(), {.expose_state = std::vector<std::string>()}},
      {one_layer(), {.stream = {"X=0"}}},
      {one_layer(), {.target = "openvino"}}};
  for (size_t at = 0; at < cases.size(); ++at) {
    INFO("case ", at);
    const Both both(cases[at].first, features.draw({10, 8, 4}), cases[at].second);
    CHECK(std::ranges::any_of(both.calibrated.report.nodes,
                              [](const NodeReport& node) { return node.calibration_gain_db > 2; }));
    if (both.calibrated.report.states.empty()) CHECK(both.gain_db(features) > 2);
  }
}

TEST_CASE("a target that only stores 8-bit weights gets them calibrated with no new node") {
  if (!has_runtime()) return;
  const TemporaryFolder folder;
  const Features features;
  const std::string target =
      write_file(folder.path() / "target.json", R"({"operators": ["Add", "DequantizeLinear", "Gemm",
    "Identity", "MatMul", "Mul", "Scan", "Sigmoid", "Sub", "Tanh", "Unsqueeze"]})");
  const Both both(one_layer(), features.draw({10, 8, 4}), {.target = target});
  CHECK(both.gain_db(features) > 2);
  CHECK((both.calibrated.report.operators == both.nearest.report.operators));
}

TEST_CASE("weights that serve twice are still stored once") {
  if (!has_runtime()) return;
  const ModelProto model = on_features(R"(n = Tanh (X) a = GRU <hidden_size = 32> (X, W, R, B)
                                          b = GRU <hidden_size = 32> (n, W, R, B) Y = Add (a, b))");
  Both both(model, Features().draw({10, 8, 4}));
  CHECK_FALSE(both.are_equal());
  int matrices = 0;
  for_each_tensor(both.calibrated.model,
                  [&](const TensorProto& tensor) { matrices += type_of(tensor) == Type::int8 ? 1 : 0; });
  CHECK(matrices == 6);
}

TEST_CASE("samples that tell nothing leave the nearest rounding and say so") {
  if (!has_runtime()) return;
  const Features features;
  const auto filled = [](double value) { return scalar(Type::float32, value).broadcast({6, 8, 4, kWidth}); };
  const std::vector<std::pair<Tensor, std::string>> cases{{filled(0), "left out 6 of 6 samples"},
                                                          {filled(NAN), "left out 6 of 6 samples"},
                                                          {filled(INFINITY), "no usable sample"},
                                                          {features.draw({1, 8, 4}), "too few steps"}};
  for (const auto& [samples, warning] : cases) {
    const Both both(one_layer(), samples);
    CHECK(both.are_equal());
    CHECK_FALSE(both.calibrated.report.nodes[0].calibration_gain_db);
    CHECK_SAYS(both.calibrated.warnings(), warning);
  }
  const Tensor good = features.draw({10, 8, 4});
  const ModelProto model = one_layer();
  CHECK(Both(model, concat({filled(NAN), good, filled(0)}, 0)).calibrated.model.SerializeAsString() ==
        Both(model, good).calibrated.model.SerializeAsString());
}

TEST_CASE("samples of single steps are said to leave the states out") {
  if (!has_runtime()) return;
  const ModelProto model =
      model_of("g (float[T,N,32] X) => (float[T,1,N,32] Y) { Y = GRU <hidden_size = 32> (X, W, R, B) }",
               weights("GRU", kWidth, kWidth));
  CHECK_SAYS(Both(model, Features().draw({40, 1, 4})).calibrated.warnings(), "only in part");
}

TEST_CASE("NaN in the padding of a sample does not count") {
  if (!has_runtime()) return;
  const ModelProto model =
      model_of("g (float[T,4,32] X) => (float[T,1,4,32] Y) { Y = GRU <hidden_size = 32> (X, W, R, B, lengths) }",
               weights("GRU", kWidth, kWidth, {{"lengths", int32s({8, 8, 8, 8})}}));
  const Tensor padded =
      concat({Features().draw({10, 8, 4}), scalar(Type::float32, NAN).broadcast({10, 2, 4, kWidth})}, 1);
  CHECK(Both(model, padded).calibrated.report.nodes[0].calibration_gain_db > 2);
}

TEST_CASE("calibration needs a use and ONNX Runtime") {
  const TemporaryFolder folder;
  const SampleSource source{write_tensor(folder.path() / "x.pb", normal({2, 8, 4, 7})), "X"};
  CHECK_SAYS(refusal(one_layer(), {.samples = {source}}), "needs --verify or --quantize");
  CHECK_SAYS(refusal(one_layer(), {.quantize = Quantize::int8, .samples = {source}}),
             can_verify() ? "x.pb" : "cannot calibrate");
}

/// The rounding of a matrix that was seen to multiply these rows.
std::pair<Rounding, OrDeclined<double>> rounded_for(const Tensor& matrix, const Tensor& rows) {
  const auto seen = std::make_shared<SeenRows>(matrix.shape()[0]);
  seen->add(rows);
  seen->finish();
  const SeenRowsByMatrix all{{quantize_columns(matrix, kIntegerProductLimit).values, seen}};
  Calibrator calibrator(&all);
  const Rounding rounding = calibrator.round({matrix}, {.may_scale_rows = true}).at(0);
  return {rounding, calibrator.gain_db()};
}

TEST_CASE("a rounding that gains nothing on the held-out rows is not taken") {
  const Tensor matrix = normal({kWidth, 200});
  const Features features;
  // Only the last 16 of 64 rows are held out.
  for (const Tensor& rows : {normal({256, kWidth}), concat({features.draw({48}), normal({16, kWidth})}, 0)}) {
    const auto [rounding, gain] = rounded_for(matrix, rows);
    CHECK(rounding.columns.values == quantize_columns(matrix, kIntegerProductLimit).values);
    REQUIRE_FALSE(gain);
    CHECK_SAYS(gain.declined().reason, "did as well");
  }
}

TEST_CASE("inputs that were always zero are not taken for quiet ones") {
  SeenRows seen(kWidth);
  seen.add(concat({normal({400, 4}), scalar(Type::float32, 0).broadcast({400, kWidth - 4})}, 1));
  seen.finish();
  const Tensor matrix = normal({kWidth, 200});
  const auto [least, most] = std::ranges::minmax(to_reals(balancing_factors(matrix, seen).value_or(matrix)));
  CHECK(least > most * 0.75);
}

TEST_CASE("a matrix wider than a block is calibrated and stays in range") {
  const int64_t width = SeenRows::kBlockWidth + 76;
  const auto [rounding, gain] = rounded_for(normal({width, 8}), Features(width).draw({64}));
  REQUIRE(gain);
  CHECK(*gain > 2);
  const auto [least, most] = std::ranges::minmax(to_ints(rounding.columns.values));
  CHECK(least >= -kIntegerProductLimit);
  CHECK(most <= kIntegerProductLimit);
}

TEST_CASE("extreme sizes do not spoil a rounding") {
  const Features features;
  const auto times = [](const Tensor& tensor, double factor) {
    std::vector<double> values = to_reals(tensor);
    for (double& value : values) value *= factor;
    return real_tensor(Type::float32, values, tensor.shape());
  };
  for (const double weight : {0.0, 1e-42, 1e-25, 1.0, 1e37}) {
    for (const double input : {1e-42, 1e-25, 1.0, 1e36}) {
      const Tensor matrix = times(concat({normal({kWidth - 1, 5}), normal({1, 5}, 1e-30)}, 0), weight);
      const Rounding rounding = rounded_for(matrix, times(features.draw({64}), input)).first;
      CHECK(all_finite(rounding.columns.scales));
      CHECK(all_finite(rounding.input_factors.value_or(matrix)));
    }
  }
}

TEST_CASE("what is kept of the rows does not grow with their number") {
  SeenRows seen(2);
  const int64_t count = 20'000;
  seen.add(normal({count, 2}));
  seen.finish();
  size_t held_out = 0;
  for (const SeenRows::HeldOut& each : seen.held_out()) held_out += each.rows.size() / 2;
  CHECK(held_out >= 256);
  CHECK(held_out <= 512);
  CHECK(seen.held_out().back().run * 16 > count * 9 / 10);
  // Each of the other rows adds 1 to the diagonal.
  CHECK(seen.moments()[0][0] + seen.moments()[0][3] == doctest::Approx(count - held_out).epsilon(1e-4));
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
