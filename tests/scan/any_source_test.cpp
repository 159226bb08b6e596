#include "src/import/layer/activation.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

// State and int8 on recurrences that are no layers.

enum class Holder : uint8_t { scan, loop };

/// Cells in a stack, from X [T, N, size] to Y of the same shape. Each starts from the value `start`.
ModelProto cells(Holder holder, int depth = 1, const std::string& start = "zeros", int64_t size = 4,
                 const std::string& product = "Gemm (h, R, p)", int opset = 17) {
  std::string nodes;
  for (int at = 0; at < depth; ++at) {
    const std::string input = at == 0 ? "X" : fmt::format("y{}", at);
    const std::string output = at + 1 == depth ? "Y" : fmt::format("y{}", at + 1);
    const std::string step = fmt::format("p = MatMul (x, W) s = {} h2 = Tanh (s) y = Identity (h2)", product);
    nodes += holder == Holder::scan
                 ? fmt::format(
                       " last{0}, {1} = Scan ({2}, {3}) <num_scan_inputs = 1, body = b (float[N,H] h, float[N,H] x) => "
                       "(float[N,H] h2, float[N,H] y) {{ {4} }}>",
                       at, output, start, input, step)
                 : fmt::format(
                       " last{0}, {1} = Loop (length, yes, {2}) <body = b (int64 t, bool go, float[N,H] h) => (bool "
                       "go2, float[N,H] h2, float[N,H] y) {{ go2 = Identity (go) x = Gather ({3}, t) {4} }}>",
                       at, output, start, input, step);
  }
  const std::string text = fmt::format(R"(g (float[T,N,{0}] X) => (float[T,N,{0}] Y) {{
    sizes = Shape (X) length = Gather (sizes, zero) row_shape = Gather (sizes, last_two)
    zeros = ConstantOfShape (row_shape) learned = Expand (row, row_shape) fed = Gather (X, zero) {1} }})",
                                       size, nodes);
  const double scale = 0.7 / std::sqrt(size);
  return model_of(text,
                  {{"W", normal({size, size}, scale)},
                   {"R", normal({size, size}, scale)},
                   {"row", normal({1, size})},
                   {"zero", int64(0)},
                   {"last_two", int_list({1, 2})},
                   {"yes", scalar(Type::boolean, 1)}},
                  opset);
}

const Options kStreams{.loops = true, .expose_state = std::vector<std::string>()};
const Options kInt8{.loops = true, .quantize = Quantize::int8};

/// Feeds X two steps at a time.
void check_chunks(const ModelProto& original, const Converted& result, double tolerance = 1e-5) {
  if (!has_runtime()) return;
  const Tensor x = normal({6, 3, declared_fact(original.graph().input(0)).dim(2).number()});
  NamedTensors feeds;
  for (const StateReport& state : result.report.states) {
    const Fact fact =
        declared_fact(*std::ranges::find(result.model.graph().input(), state.input, &ValueInfoProto::name), {{"N", 3}});
    if (!state.has_default) {
      feeds.emplace(state.input, scalar(fact.type, 0).broadcast(fact.fixed_shape().value_or(Shape())));
    }
  }
  std::vector<Tensor> chunks;
  for (int64_t start = 0; start < 6; start += 2) {
    feeds.insert_or_assign("X", x.slice(0, start, 2));
    const NamedTensors outputs = run(result.model, feeds);
    chunks.push_back(outputs.at("Y"));
    for (const StateReport& state : result.report.states) feeds.insert_or_assign(state.input, outputs.at(state.output));
  }
  check_close({{"Y", concat(chunks, 0)}}, run(original, {{"X", x}}), tolerance);
}

TEST_CASE("stacked Scans and Loops stream from zeros and from a learned state") {
  for (const Holder holder : {Holder::scan, Holder::loop}) {
    for (const std::string start : {"zeros", "learned"}) {
      const ModelProto model = cells(holder, 2, start);
      const Converted result = checked(model, kStreams);
      REQUIRE(result.report.states.size() == 2);
      CHECK(result.report.states[1].state == "h");
      CHECK(result.report.states[1].input == "last1_h_in");
      CHECK(result.report.states[1].has_default == (start == "learned"));
      check_chunks(model, result);

      Options all = kStreams;
      all.to = Form::unroll;
      all.quantize = Quantize::int8;
      all.dims = {{"T", 2}};
      check_chunks(model, checked(model, all), 0.1);
    }
    CHECK_SAYS(refusal(cells(holder, 1, "fed"), kStreams), "its state h is already fed, or is computed");
  }
}

TEST_CASE("verification carries the states of Scans and Loops") {
  if (!has_runtime()) return;
  for (const Holder holder : {Holder::scan, Holder::loop}) {
    const Verification found = verified(cells(holder, 2), kStreams);
    CHECK(found.passed);
    CHECK(found.outputs.size() == 3);
    CHECK(found.pieces_agree != false);
  }
  CHECK(verified(cells(Holder::scan, 2), kStreams).pieces_agree == true);
}

TEST_CASE("Scans and Loops are quantized with their projections") {
  for (const Holder holder : {Holder::scan, Holder::loop}) {
    for (const char* product : {"Gemm (h, R, p)", "Gemm <transB = 1> (h, R, p)"}) {
      const ModelProto model = cells(holder, 2, "zeros", 64, product);
      const Converted result = agreeing(model, {{"X", normal({5, 2, 64})}}, kInt8, 0.05);
      CHECK(count(result.model, "MatMul") + count(result.model, "Gemm") == 0);
      CHECK(result.model.ByteSizeLong() < model.ByteSizeLong() / 2);
      const NodeReport& entry = result.report.nodes.at(1);
      CHECK((entry.quantized && entry.outcome == Outcome::scan && entry.input_size == 64 && entry.hidden_size == 64));
    }
    CHECK(opset_of(checked(cells(holder, 1, "zeros", 4, "Gemm (h, R, p)", 9), kInt8).model) == 11);
  }
}

TEST_CASE("an earlier result can be streamed and quantized") {
  for (const char* op : {"RNN", "GRU", "LSTM"}) {
    const ModelProto layer = plain_layer(op);
    const ModelProto earlier = checked(layer).model;
    check_chunks(layer, checked(earlier, kStreams));
    const ModelProto quantized = agreeing(earlier, {{"X", normal({5, 2, 3})}}, kInt8, 0.05).model;
    CHECK(count(quantized, "MatMul") + count(quantized, "Gemm") == 0);
    CHECK(checked(quantized, kInt8).model.SerializeAsString() == quantized.SerializeAsString());
  }
  CHECK_SAYS(refusal(checked(plain_layer("GRU", R"(direction = "reverse")")).model, kStreams), "was reversed");
  CHECK_SAYS(refusal(checked(plain_layer("GRU", R"(direction = "reverse")", 9)).model, kStreams), "it runs backward");
}

TEST_CASE("int8 leaves the layers before a Scan's own projection alone") {
  const ModelProto model = model_of(R"(g (float[T,2,4] X, float[2,4] h0) => (float[2,4] last) {
    dense = MatMul (X, D) active = Relu (dense) other = MatMul (active, D) skip = Add (other, active) residual = Add (skip, X)
    last = Scan (h0, residual) <num_scan_inputs = 1, body = b (float[2,4] h, float[2,4] x) => (float[2,4] h2) { s = Gemm (h, R, x) h2 = Tanh (s) }> })",
                                    {{"D", normal({4, 4})}, {"R", normal({4, 4})}});
  const ModelProto result = checked(model, kInt8).model;
  CHECK(count(result, "MatMul") == 2);
  CHECK(count(result, "MatMulInteger") == 1);
}

TEST_CASE("a Scan that no flag changes stays as it was") {
  const ModelProto model = model_of(R"(g (float[T,4] X, float[4] h0) => (float[4] last) {
    last = Scan (h0, X) <num_scan_inputs = 1, body = b (float[4] h, float[4] x) => (float[4] h2) { s = Add (h, x) h2 = Identity (s) }> })",
                                    {}, 9);
  const Converted result = checked(model, {.quantize = Quantize::int8});
  CHECK(result.model.SerializeAsString() == model.SerializeAsString());
  CHECK(result.report.nodes.at(0).outcome == Outcome::kept);
  CHECK_SAYS(result.warnings(), "it multiplies by no matrix of weights");
}

TEST_CASE("a Loop that computes with its step's number does not stream") {
  const ModelProto model = cells(Holder::loop, 1, "zeros", 4, "Sum (p, h, when) when = Cast <to = 1> (t)");
  CHECK_SAYS(refusal(model, kStreams), "the number of the step");
}

TEST_CASE("a Scan that reads step numbers or a stored table does not stream") {
  for (const char* positions : {"n = Range (zero, length, one) P = Cast <to = 1> (n)", "P = Identity (table)"}) {
    const ModelProto model = model_of(fmt::format(R"(g (float[T,4] X) => (float[4] last) {{
      sizes = Shape (X) length = Gather (sizes, zero) {}
      last = Scan (zeros, X, P) <num_scan_inputs = 2, body = b (float[4] h, float[4] x, float p) => (float[4] h2) {{ s = Sum (h, x, p) h2 = Tanh (s) }}> }})",
                                                  positions),
                                      {{"zero", int64(0)},
                                       {"one", int64(1)},
                                       {"table", normal({5})},
                                       {"zeros", scalar(Type::float32, 0).broadcast({4})}});
    CHECK_SAYS(refusal(model, kStreams), "the number of the step");
  }
}

TEST_CASE("an earlier result with sequence_lens counts its steps, so its states are exposed only by name") {
  const auto earlier = [](const std::string& inputs, NamedTensors constants) {
    constants.emplace("one", int_list({1}));
    return checked(model_of(fmt::format(R"(g (float[T,2,4] X {}) => (float[T,1,2,4] Y) {{
      y = GRU <hidden_size = 4> (X, W, R, B, lengths) x = Squeeze (y, one) Y = GRU <hidden_size = 4> (x, W, R, B, lengths) }})",
                                        inputs),
                            weights("GRU", 4, 4, constants)))
        .model;
  };
  CHECK_SAYS(refusal(earlier("", {{"lengths", int32s({3, 1})}}), kStreams), "the number of the step");
  const ModelProto fed = earlier(", int32[2] lengths", {});
  CHECK_SAYS(refusal(fed, {.expose_state = std::vector<std::string>()}), "how far the sequence has come");
  CHECK(checked(fed, {.expose_state = std::vector<std::string>{"Scan"}}).warnings().empty());
}

TEST_CASE("a learned state of any type serves a dynamic batch") {
  for (const Type type : {Type::float16, Type::float64, Type::boolean, Type::int8, Type::uint32}) {
    const std::string name = TensorProto::DataType_Name(static_cast<TensorProto::DataType>(type));
    const ModelProto model =
        model_of(fmt::format(R"(g (float[T,N,4] X) => (float[T,N,4] Y) {{
      sizes = Shape (X) row_shape = Gather (sizes, last_two) start = Expand (row, row_shape)
      last, Y = Scan (start, X) <num_scan_inputs = 1, body = b ({0}[N,4] h, float[N,4] x) => ({0}[N,4] h2, float[N,4] y) {{
        y = Cast <to = 1> (h) positive = Abs (x) h2 = Cast <to = {1}> (positive) }}> }})",
                             lowercase(name), static_cast<int>(type)),
                 {{"row", real_tensor(type, {1, 0, 1, 1}, {1, 4})}, {"last_two", int_list({1, 2})}});
    check_chunks(model, checked(model, kStreams));
  }
}

TEST_CASE("a Loop behind one with a default still converts") {
  ModelProto model = cells(Holder::loop, 2, "zeros");
  for (NodeProto& node : *model.mutable_graph()->mutable_node()) {
    if (node.output(0) == "last0") node.set_input(2, "learned");
  }
  const Converted result = checked(model, kStreams);
  CHECK(result.report.states.size() == 2);
  check_chunks(model, result);
}

TEST_CASE("without --loops each stacked Loop says that the flag would convert it") {
  const ModelProto model = cells(Holder::loop, 3);
  const Converted result = checked(model, {.quantize = Quantize::int8});
  REQUIRE(result.report.nodes.size() == 3);
  for (const NodeReport& entry : result.report.nodes) {
    CHECK(entry.reason == "--loops would convert it");
    CHECK(entry.hidden_size == 4);
  }
  CHECK_SAYS(result.warnings(), "--quantize int8 found nothing that it could quantize; add --loops");
  CHECK_SAYS(checked(model, {.to = Form::unroll}).warnings(), "found nothing that it could unroll; add --loops");
  CHECK_SAYS(refusal(model, {.expose_state = std::vector<std::string>()}), "--loops would convert it");
}

TEST_CASE("a flag with nothing to act on says so") {
  const ModelProto model = plain_layer("GRU");
  CHECK_SAYS(checked(model, {.loops = true}).warnings(), "--loops found no Loop");
  CHECK_SAYS(checked(model, {.keep = {"LSTM"}}).warnings(), "--keep matches no node");
  CHECK_SAYS(checked(model, {.freeze_initializers = true}).warnings(), "--freeze-initializers found no");
  CHECK_SAYS(checked(model, {.keep = {"GRU"}, .quantize = Quantize::int8}).warnings(), "could quantize; --keep leaves");
  CHECK(checked(model, {.to = Form::unroll, .dims = {{"T", 2}}}).warnings().empty());
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
