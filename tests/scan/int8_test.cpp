#include <algorithm>
#include <cmath>

#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

const Options kInt8{.quantize = Quantize::int8};

ModelProto wide_layer(const std::string& op, int64_t size, int opset = 17) {
  return model_of(fmt::format("g (float[T,N,{}] X, int32[N] lengths) => (float[T,1,N,{}] Y) {{ Y = {} <hidden_size = "
                              "{}> (X, W, R, B, lengths) }}",
                              size, size, op, size),
                  weights(op, size, size), opset);
}

TEST_CASE("int8 stays close to float at a quarter of the size") {
  for (const char* op : {"RNN", "GRU", "LSTM"}) {
    const ModelProto model = wide_layer(op, 256);
    const Converted result = agreeing(model, {{"X", normal({8, 2, 256})}, {"lengths", int32s({8, 5})}}, kInt8, 0.05);
    CHECK(count(result.model, "MatMul") + count(result.model, "Gemm") == 0);
    CHECK(result.model.ByteSizeLong() < model.ByteSizeLong() * 27 / 100);
    CHECK(result.report.nodes[0].quantized);
    CHECK(result.warnings().empty());
  }
}

TEST_CASE("int8 weights cannot saturate a 16-bit sum of two products") {
  ModelProto model = checked(wide_layer("LSTM", 16), kInt8).model;
  int64_t largest = 0;
  for_each_tensor(model, [&](TensorProto& tensor) {
    if (type_of(tensor) != Type::int8) return;
    for (const int64_t weight : to_ints(from_proto(tensor))) largest = std::max(largest, std::abs(weight));
  });
  CHECK(largest > 32);
  CHECK(largest * 255 * 2 <= INT16_MAX);
}

TEST_CASE("padding does not stretch the int8 scale") {
  const ModelProto model = checked(wide_layer("GRU", 16), kInt8).model;
  const Tensor clean = normal({4, 2, 16});
  const Tensor lengths = int32s({4, 3});
  for (const double padding : {1e6, std::nan("")}) {
    std::vector<double> values = to_reals(clean);
    std::fill(values.end() - 16, values.end(), padding);
    check_close(run(model, {{"X", real_tensor(Type::float32, values, clean.shape())}, {"lengths", lengths}}),
                run(model, {{"X", clean}, {"lengths", lengths}}), 0);
  }
}

TEST_CASE("a loud row or padding leaves the other rows their precision") {
  if (!has_runtime()) return;
  const ModelProto model = wide_layer("LSTM", 16);
  std::vector<double> values = to_reals(normal({6, 2, 16}));
  for (size_t at = 0; at < values.size(); ++at) values[at] *= (at / 16) % 2 == 1 ? 500 : 1;
  for (const ModelProto& source : {model, checked(model).model}) {
    for (const int64_t loud_steps : {6, 0}) {
      const NamedTensors feeds{{"X", real_tensor(Type::float32, values, {6, 2, 16})},
                               {"lengths", int32s({6, loud_steps})}};
      const auto quiet_row = [&](const ModelProto& each) { return run(each, feeds).at("Y").slice(2, 0, 1); };
      CHECK(difference(quiet_row(checked(source, kInt8).model), quiet_row(model)) < 0.03);
    }
  }
}

TEST_CASE("a projection stays exact for its other readers") {
  const ModelProto model = model_of(R"(g (float[T,2,8] X) => (float[2,8] last, float[T,2,8] skip) {
    p = MatMul (X, W) skip = Neg (p)
    last = Scan (start, p) <num_scan_inputs = 1, body = b (float[2,8] h, float[2,8] x) => (float[2,8] next) {
      sum = Gemm (h, R, x) next = Tanh (sum) }> })",
                                    {{"start", normal({2, 8})}, {"W", normal({8, 8})}, {"R", normal({8, 8}, 0.2)}});
  const NamedTensors feeds{{"X", normal({5, 2, 8})}};
  const Converted result = agreeing(model, feeds, kInt8, 0.05);
  CHECK(result.report.nodes.at(0).quantized);
  if (has_runtime()) check_close(run(result.model, feeds), {{"skip", run(model, feeds).at("skip")}}, 1e-6);
}

TEST_CASE("long names do not make a small int8 model larger") {
  ModelProto model = wide_layer("GRU", 24);
  model.mutable_graph()->mutable_node(0)->set_name(std::string(150, 'n'));
  CHECK(checked(model, kInt8).model.ByteSizeLong() < model.ByteSizeLong());
}

TEST_CASE("int8 raises the opset and says when it cannot help") {
  const Converted small = checked(wide_layer("GRU", 16, 9), kInt8);
  CHECK(opset_of(small.model) == 11);
  CHECK_SAYS(small.warnings(), "too small to gain speed");

  const ModelProto fed =
      model_of("g (float[T,N,3] X, float[1,4,3] V) => (float[T,1,N,4] Y) { Y = RNN <hidden_size = 4> (X, V, R) }",
               weights("RNN", 3, 4));
  const Converted result = agreeing(fed, {{"X", normal({5, 2, 3})}, {"V", normal({1, 4, 3})}}, kInt8);
  CHECK_SAYS(result.warnings(), "stays in floating point");
  CHECK_FALSE(result.report.nodes[0].quantized);
}

TEST_CASE("int8 says that it changes the results, unless they were measured") {
  const ModelProto model = wide_layer("GRU", 16);
  CHECK_SAYS(checked(model, kInt8).report.hints.at(0), "--verify --samples");
  if (can_verify()) CHECK(unchecked(model, {.quantize = Quantize::int8, .verify = true}).report.hints.empty());
}

TEST_CASE("no warning names a layer in a branch that is gone") {
  ModelProto model = model_of(R"(g (float[T,N,3] X, bool wide) => (float[T,1,N,4] Y) {
    Y = If (wide) <then_branch = t () => (taken) { taken = RNN <hidden_size = 4> (X, W, R) },
                   else_branch = e () => (other) { other = RNN <hidden_size = 4> (X, W, R, B) }> })",
                              weights("RNN", 3, 4));
  const Options options{.quantize = Quantize::int8, .set = {{"wide", "true"}}};
  const std::string warnings = unchecked(model, options).warnings();
  CHECK_SAYS(warnings, "'taken': too small");
  CHECK(warnings.find("other") == std::string::npos);

  // The layer that is left keeps its warning, although the one that is gone had its name.
  for (auto& branch : *model.mutable_graph()->mutable_node(0)->mutable_attribute()) {
    branch.mutable_g()->mutable_node(0)->set_name("rnn");
  }
  CHECK_SAYS(unchecked(model, options).warnings(), "'rnn': too small");
}

TEST_CASE("DynamicQuantizeLSTM is lowered with its own 8-bit weights") {
  for (const Type type : {Type::int8, Type::uint8}) {
    for (const Shape& scales : {Shape{2}, Shape{2, 32}}) {
      const double middle = type == Type::uint8 ? 128 : 0;
      const auto around = [](double centre, double spread, const Shape& shape) {
        return add(normal(shape, spread), scalar(Type::float32, centre));
      };
      NamedTensors constants{{"B", normal({2, 64})}, {"P", normal({2, 24})}};
      for (const auto& [name, rows] : std::map<std::string, int64_t>{{"W", 6}, {"R", 8}}) {
        constants.emplace(name, cast(around(middle, 12, {2, rows, 32}), type));
        constants.emplace(name + "s", around(0.03, 0.005, scales));
        constants.emplace(name + "z", scalar(type, middle).broadcast(scales));
      }
      const ModelProto model = model_of(R"(g (float[T,N,6] X) => (float[T,2,N,8] Y, float[2,N,8] c) {
        Y, _, c = com.microsoft.DynamicQuantizeLSTM <hidden_size = 8, direction = "bidirectional"> (X, W, R, B, _, _, _, P, Ws, Wz, Rs, Rz) })",
                                        constants);
      const Converted result = agreeing(model, {{"X", normal({5, 2, 6})}}, {}, 5e-3);
      CHECK(count(result.model, "MatMulInteger") == 16);
    }
  }
}

TEST_CASE("DynamicQuantizeLSTM takes its scale from the steps that some row reaches") {
  const ModelProto model = model_of(R"(g (float[T,N,6] X, int32[N] lengths) => (float[T,1,N,8] Y) {
    Y = com.microsoft.DynamicQuantizeLSTM <hidden_size = 8> (X, W, R, B, lengths, _, _, _, s, z, s, z) })",
                                    {{"W", cast(normal({1, 6, 32}, 15), Type::int8)},
                                     {"R", cast(normal({1, 8, 32}, 15), Type::int8)},
                                     {"B", normal({1, 64})},
                                     {"s", real_tensor(Type::float32, {0.01}, {1})},
                                     {"z", cast(int_list({0}), Type::int8)}});
  for (const double padding : {-100.0, std::nan("")}) {
    const Tensor x = concat({normal({6, 2, 6}), scalar(Type::float32, padding).broadcast({3, 2, 6})}, 0);
    agreeing(model, {{"X", x}, {"lengths", int32s({4, 6})}}, {}, 5e-3);
  }
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
