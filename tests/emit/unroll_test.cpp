#include "onnx_rewrite/analysis/fact.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

Options unrolled(std::map<std::string, int64_t> dims) { return {.to = Form::unroll, .dims = std::move(dims)}; }

TEST_CASE("a static layer unrolls to the simplest operators") {
  const std::set<std::string> simple{"MatMul", "Gemm",  "Add",    "Sub",     "Mul",     "Sigmoid",   "Tanh",
                                     "Split",  "Slice", "Concat", "Reshape", "Squeeze", "Unsqueeze", "Transpose"};
  for (const char* op : {"RNN", "GRU", "LSTM"}) {
    for (const char* direction : {"", R"(direction = "reverse")"}) {
      const Converted result =
          agreeing(plain_layer(op, direction), {{"X", normal({4, 2, 3})}}, unrolled({{"T", 4}, {"N", 2}}));
      for (const NodeProto& node : result.model.graph().node()) {
        CHECK_MESSAGE(simple.contains(node.op_type()), node.op_type());
      }
      CHECK(result.report.nodes[0].outcome == Outcome::unrolled);
    }
  }
}

TEST_CASE("the steps share one copy of the weights and one step is just the cell") {
  const ModelProto model = plain_layer("LSTM");
  const auto in_steps = [&](int64_t steps) { return checked(model, unrolled({{"T", steps}, {"N", 1}})).model; };
  CHECK(in_steps(20).graph().initializer_size() == in_steps(2).graph().initializer_size());
  CHECK(count(in_steps(1), "Split") + count(in_steps(1), "Concat") == 0);
}

TEST_CASE("the batch stays dynamic and another length fails loudly") {
  ModelProto result = agreeing(plain_layer("GRU"), {{"X", normal({4, 3, 3})}}, unrolled({{"T", 4}})).model;
  if (!has_runtime()) return;
  // Some runtimes do not hold an input to its declared shape.
  result.mutable_graph()->mutable_input(0)->mutable_type()->mutable_tensor_type()->clear_shape();
  CHECK_NOTHROW(run(result, {{"X", normal({4, 1, 3})}}));
  for (const int64_t length : {2, 5, 8}) CHECK_THROWS_AS(run(result, {{"X", normal({length, 2, 3})}}), InputError);
}

TEST_CASE("the length is followed through a convolution and a computed Reshape") {
  const ModelProto model = model_of(
      R"(g (float[N,3,L] X) => (float[T,1,N,4] Y) {
    filtered = Conv <strides = [2]> (X, kernel)
    turned = Transpose <perm = [2, 0, 1]> (filtered)
    shape = Shape (turned)
    lead = Slice (shape, zero, two)
    wanted = Concat <axis = 0> (lead, open)
    x = Reshape (turned, wanted)
    Y = GRU <hidden_size = 4> (x, W, R, B) })",
      weights(
          "GRU", 3, 4,
          {{"kernel", normal({3, 3, 3})}, {"zero", int_list({0})}, {"two", int_list({2})}, {"open", int_list({-1})}}));
  CHECK(count(agreeing(model, {{"X", normal({2, 3, 9})}}, unrolled({{"L", 9}})).model, "Tanh") == 4);
}

TEST_CASE("a Scan that the model had unrolls with its axes and directions") {
  const ModelProto model =
      model_of(R"(g (float[2,4,3] X, float[4,2,3] Z, float[2,3] h0) => (float[2,3] last, float[2,3,4] Y) {
    last, Y = Scan (h0, X, Z) <num_scan_inputs = 2, scan_input_axes = [1, 0], scan_input_directions = [1, 0], scan_output_axes = [-1],
      scan_output_directions = [1], body = b (float[2,3] h, float[2,3] x, float[2,3] z) => (float[2,3] h2, float[2,3] y) {
        m = Mul (h, x) h2 = Add (m, z) y = Tanh (h2) }> })");
  const NamedTensors feeds{{"X", normal({2, 4, 3})}, {"Z", normal({4, 2, 3})}, {"h0", normal({2, 3})}};
  CHECK(count(agreeing(model, feeds, unrolled({})).model, "Scan") == 0);
  CHECK(count(checked(model, {.to = Form::unroll, .keep = {"Scan"}}).model, "Scan") == 1);
}

TEST_CASE("an unknown or huge length is refused with the flag that helps") {
  CHECK_SAYS(refusal(plain_layer("GRU"), unrolled({})), "GRU 'Y': unrolling needs its length; give --dim T=?");
  CHECK_SAYS(refusal(plain_layer("GRU"), unrolled({{"T", 1'000'000'000}})), "more than 500000 nodes");
}

TEST_CASE("a body that draws from a seed is not copied") {
  const ModelProto model = model_of(R"(g (float[3,4] X) => (float[3,4] Y) {
    Y = Scan (X) <num_scan_inputs = 1, body = b (float[4] x) => (float[4] y) { n = RandomNormalLike <seed = 1.0> (x) y = Add (x, n) }> })");
  CHECK_SAYS(refusal(model, unrolled({})), "random numbers from a seed");
}

TEST_CASE("nested Scans past the node limit are refused before any is written out") {
  constexpr int kDepth = 25;
  std::string nodes = "y0 = Tanh (a1)";
  for (int at = 1; at <= kDepth; ++at) {
    nodes = fmt::format(
        "y{} = Scan ({}, X) <num_scan_inputs = 1, body = b (float[2] s{}, float u{}) => (float[2] y{}) {{ a{} = Add "
        "(s{}, u{}) {} }}>",
        at, at < kDepth ? fmt::format("a{}", at + 1) : "X", at, at, at - 1, at, at, at, nodes);
  }
  const std::string message =
      refusal(model_of(fmt::format("g (float[2] X) => (float[2] y25) {{{}}}", nodes)), {.to = Form::unroll});
  CHECK_SAYS(message, "cannot convert 1 node");
  CHECK_SAYS(message, "'y25'");  // The outermost, which would come last.
}

TEST_CASE("a layer of unknown length in a branch that is never taken does not stop the unrolling") {
  const ModelProto model = model_of(R"(g (float[2,1,3] X, float[T,1,3] Z) => (float[A,1,1,4] Y) {
    Y = If (yes) <then_branch = t () => (float[A,1,1,4] y) { y = GRU <hidden_size = 4> (X, W, R) },
                  else_branch = e () => (float[A,1,1,4] y) { y = GRU <hidden_size = 4> (Z, W, R) }> })",
                                    weights("GRU", 3, 4, {{"yes", scalar(Type::boolean, 1)}}));
  const Report report = agreeing(model, {{"X", normal({2, 1, 3})}, {"Z", normal({3, 1, 3})}}, unrolled({})).report;
  CHECK(report.nodes.at(0).outcome == Outcome::unrolled);
  CHECK(report.nodes.at(1).outcome == Outcome::removed);
}

TEST_CASE("the length is followed through a Scan that holds another domain's operator") {
  const ModelProto model = model_of(R"(g (float[3,2,3] X) => (float[A,1,B,4] Y) {
    x = Scan (X) <num_scan_inputs = 1, body = b (float[2,3] s) => (float[2,3] y) { y = com.microsoft.Gelu (s) }>
    Y = GRU <hidden_size = 4> (x, W, R, B) })",
                                    weights("GRU", 3, 4));
  const Converted result = agreeing(model, {{"X", normal({3, 2, 3})}}, unrolled({}));
  CHECK(count(result.model, "Tanh") == 3);
  CHECK(result.warnings().empty());
}

TEST_CASE("a declared length is not used where a wrong one would go unnoticed") {
  ModelProto model = model_of(R"(g (float[2] h0, float[T,2] X) => (float[2] H) { xs = com.microsoft.Gelu (X)
    H = Scan (h0, xs) <num_scan_inputs = 1, body = b (float[2] h, float[2] x) => (float[2] h2) { h2 = Add (h, h) }> })");
  *model.mutable_graph()->add_value_info() = declare("xs", {Type::float32, Sizes{3, 2}});
  CHECK_SAYS(refusal(model, {.to = Form::unroll}), "unrolling needs its length");
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
