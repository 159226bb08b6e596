// Fixed integers for each NPU, and for streams.

#include <algorithm>

#include "tests/support/chunks.hpp"
#include "tests/support/fixed.hpp"
#include "tests/support/stack.hpp"
#include "tests/support/target_file.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

/// Its rewrites add Abs, Max, Min, ReduceMax and Relu, and its layer is clipped.
ModelProto spectral_step() {
  return short_model(
      R"((float[1,1,16] X, float[1,1,8] h, float[1,1,8] c) => (float Y, float h_next, float c_next) {
           re = Slice (X, {0}, {8}, {2}) im = Slice (X, {8}, {16}, {2}) a = Mul (re, re) b = Mul (im, im) p = Add (a, b)
           size = Sqrt (p) x = LayerNormalization (size, gain, shift)
           y, h_next, c_next = LSTM <hidden_size = 8, clip = 3.0> (x, W, R, B, _, h, c)
           mask = Sigmoid (h_next) rest = Sub (one, mask) Y = Mul (rest, size) })",
      weights("LSTM", 8, 8, {{"gain", normal({8})}, {"shift", normal({8})}, {"one", scalar(Type::float32, 1)}}));
}

std::vector<const NodeProto*> nodes_of(const ModelProto& model, std::string_view op_type) {
  std::vector<const NodeProto*> found;
  for (const NodeProto& node : model.graph().node()) {
    if (is_op(node, op_type)) found.push_back(&node);
  }
  return found;
}

double scale_after(const ModelProto& model, std::string_view op_type) {
  const std::string& result = first(model, op_type).output(0);
  const auto reads_it = [&](const NodeProto& node) { return node.input(0) == result; };
  return to_reals(stored_operand(model, *std::ranges::find_if(model.graph().node(), reads_it), 1))[0];
}

TEST_CASE("each NPU gets its own integers, and nothing that it lacks") {
  if (!has_runtime()) return;
  struct Row {
    std::string target;
    Quantize mode;
    Type type;
    double steps_of_sigmoid;
    double steps_of_tanh;
  };
  const ModelProto model = spectral_step();
  for (const Row& row : std::vector<Row>{{"qnn", Quantize::w8a8, Type::uint8, 256, 128},
                                         {"qnn", Quantize::w8a16, Type::uint16, 65536, 32768},
                                         {"rknn", Quantize::w8a8, Type::int8, 256, 128},
                                         {"nnapi", Quantize::w8a8, Type::uint8, 256, 128},
                                         {"tensorrt", Quantize::w8a8, Type::int8, 128, 128},
                                         {"onnxruntime", Quantize::w8a16, Type::int16, 32768, 32768}}) {
    CAPTURE(row.target);
    const Converted result = in_fixed_integers(model, normal({100, 1, 1, 16}), row.mode, {.target = row.target});
    CHECK(result.report.unsupported.empty());
    CHECK(result.warnings() == "");
    CHECK(snr_on(normal({100, 1, 1, 16}), result.model, model) > 28);
    CHECK(scale_after(result.model, "Sigmoid") == 1 / row.steps_of_sigmoid);
    CHECK(scale_after(result.model, "Tanh") == 1 / row.steps_of_tanh);
    const Tensor zero_point = stored_operand(result.model, first(result.model, "QuantizeLinear"), 2);
    CHECK(zero_point.type() == row.type);
  }
}

TEST_CASE("a target without sixteen bits refuses them") {
  if (!has_runtime()) return;
  const ModelProto model = gru_step();
  for (const char* target : {"nnapi", "openvino", "rknn", "tensorrt"}) {
    CHECK_SAYS(
        refusal(model, SampleFile().options_for(model, normal({20, 1, 1, 16}), Quantize::w8a16, {.target = target})),
        "use --quantize w8a8");
  }
}

TEST_CASE("weights span all eight bits unless the runtime's products may saturate") {
  if (!has_runtime()) return;
  const ModelProto model = short_model("(float[1,16] X) => (float Y) { Y = MatMul (X, M) }", {{"M", normal({16, 4})}});
  const auto largest_weight = [&](Quantize mode, const Options& options) {
    const ModelProto result = in_fixed_integers(model, normal({20, 1, 16}), mode, options).model;
    const Ints weights = to_ints(stored_operand(result, *nodes_of(result, "DequantizeLinear").at(1), 0));
    return std::max(std::ranges::max(weights), -std::ranges::min(weights));
  };
  CHECK(largest_weight(Quantize::w8a8, {}) == 64);
  CHECK(largest_weight(Quantize::w8a8, {.target = "rknn"}) == 127);
  CHECK(largest_weight(Quantize::w8a16, {}) == 127);
}

TEST_CASE("a target with one scale for a tensor gets that for its weights too") {
  if (!has_runtime()) return;
  const ModelProto model = gru_step();
  const TargetFile file;
  const Options options = file.with(R"(, "Gemm", "Squeeze", "Unsqueeze", "QuantizeLinear", "DequantizeLinear")",
                                    R"(, "avoid": {"DequantizeLinear": ["several x_scale"]})");
  const Converted result = in_fixed_integers(model, normal({50, 1, 1, 16}), Quantize::w8a16, options);
  for (const NodeProto* node : nodes_of(result.model, "DequantizeLinear")) CHECK(node->attribute().empty());
  CHECK(snr_on(normal({50, 1, 1, 16}), result.model, model) > 38);
}

TEST_CASE("a kept layer stays in floats between the integers") {
  if (!has_runtime()) return;
  const ModelProto model = gru_step();
  const Converted result =
      checked(model, SampleFile().options_for(model, normal({50, 1, 1, 16}), Quantize::w8a16, {.keep = {"GRU"}}));
  CHECK(stored_operand(result.model, first(result.model, "GRU"), 1).type() == Type::float32);
  CHECK_SAYS(result.warnings(), "stays in floating point");
  CHECK(snr_on(normal({50, 1, 1, 16}), result.model, model) > 43);
}

TEST_CASE("a stream is quantized in the same command or in a second one") {
  if (!has_runtime()) return;
  const ModelProto model = along_time(
      R"(a = Conv <pads = [1, 1]> (X, K) b = Relu (a) steps = Transpose <perm = [2, 0, 1]> (b)
         y = GRU <hidden_size = 4> (steps, W, R, B) z = Squeeze (y, {1}) c = Transpose <perm = [1, 2, 0]> (z)
         Y = Conv <pads = [4, 0], dilations = [2]> (c, K))",
      "T", weights("GRU", 4, 4, {{"K", normal({4, 4, 3})}}));
  const Tensor samples = normal({2, 4, 200});
  const Recording chunks = samples.reshaped({2, 4, 100, 2}).transposed({2, 0, 1, 3});
  const NamedTensors feeds{{"X", normal({2, 4, 61})}};
  for (const auto& [target, mode, least_db] :
       {std::tuple("qnn", Quantize::w8a16, 35), std::tuple("nnapi", Quantize::w8a8, 24)}) {
    const Options options = streaming("T", {.dims = {{"T", 2}}, .target = target});
    const Converted at_once = in_fixed_integers(model, samples.reshaped({1, 2, 4, 200}), mode, options);
    const Converted streamed = checked(model, options);
    Converted later = in_fixed_integers(streamed.model, chunks, mode, {.target = target});
    later.report.stream = streamed.report.stream;
    for (const Converted& result : {at_once, later}) {
      // The padding of `in_chunks` saturates, and must still be ignored.
      CHECK(SignalAndNoise().add(in_chunks(result, feeds, {2}).at("Y"), run(model, feeds).at("Y")).decibels() >
            least_db);
      CHECK(result.report.unsupported.empty());
      CHECK(result.model.metadata_props_size() == 1);
    }
  }
}

TEST_CASE("the infinities with which a stream hides steps from a maximum take no range") {
  if (!has_runtime()) return;
  for (const std::string nodes :
       {"Y = MaxPool <kernel_shape = [3], pads = [1, 1]> (a)", "Y = ReduceMax <axes = [2]> (a)",
        "b = Conv <pads = [0, 2]> (a, K) Y = ReduceMin <axes = [2]> (b)"}) {
    INFO(nodes);
    const ModelProto model = along_time("a = Conv <pads = [1, 1]> (X, K) " + nodes, "T", {{"K", normal({4, 4, 3})}});
    const Converted result =
        in_fixed_integers(model, normal({2, 2, 4, 40}), Quantize::w8a16, streaming("T", {.dims = {{"T", 1}}}));
    const NamedTensors feeds{{"X", normal({2, 4, 21})}};
    CHECK(SignalAndNoise().add(in_chunks(result, feeds, {1}).at("Y"), run(model, feeds).at("Y")).decibels() > 38);
  }
}

TEST_CASE("random streams come out in fixed integers with the SNR that is reported") {
  if (!has_runtime()) return;
  const int rounds = cases(40);
  int faithful = 0;
  for (int round = 0; round < rounds; ++round) {
    Stack stack;
    const std::string y = stack.causal(stack.recurrent(stack.causal("X", 1, false)), 1, false);
    stack.text += fmt::format("Y = Identity ({})", y);
    const ModelProto model = along_time(stack.text, "T", stack.constants);
    Options options = streaming("T", {.dims = {{"T", 2}}, .min_snr = 0});
    if (chance(0.5)) options.target = "qnn";
    options.allow_unsupported = true;
    INFO(stack.text);
    const NamedTensors feeds{{"X", normal({2, 4, 48})}};
    const Converted result = in_fixed_integers(model, feeds.at("X").reshaped({1, 2, 4, 48}), Quantize::w8a16, options);
    const NamedTensors wanted = tensors_in(run_lists(model, feeds, Optimization::none));
    const double db = SignalAndNoise().add(in_chunks(result, feeds, {2}).at("Y"), wanted.at("Y")).decibels();
    CHECK(db > std::min(required(result.report.verification).outputs[0].snr_db.value_or(INFINITY), 60.0) - 1);
    if (db > 30) ++faithful;
  }
  CHECK(faithful > rounds * 3 / 4);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
