// The flags --sequence and --state. What leaves the loop is tested in tests/hoist/.

#include "src/state/states.hpp"
#include "tests/support/calls.hpp"
#include "tests/support/chunks.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

ModelProto gru_step(const std::string& steps = "1", int opset = 17) {
  return short_model(fmt::format("(float[{},2,3] x, float[1,2,4] h) => (float y, float h_next) {{ "
                                 "y, h_next = GRU <hidden_size = 4> (x, W, R, B, _, h) }}",
                                 steps),
                     weights("GRU", 3, 4), opset);
}

Options many_calls(const ModelProto& model, Options options = {}) {
  options.sequence = true;
  return with_own_states(model, options);
}

TEST_CASE("the inputs and outputs that are no states get an axis for the calls") {
  const Converted result = check_calls(gru_step());
  using Dimensions = decltype(StateReport::shape);
  CHECK((describe_shape(result.model.graph().input(0)) == Dimensions{"T", 1, 2, 3}));
  CHECK((describe_shape(result.model.graph().output(0)) == Dimensions{"T", 1, 1, 2, 4}));
  CHECK((describe_shape(result.model.graph().output(1)) == Dimensions{1, 2, 4}));
  CHECK(states_of(result) == "own[1,2,4]");
  CHECK(required(check_calls(gru_step("T")).report.sequence).axis == "calls");
}

TEST_CASE("many calls take every form, and an early opset") {
  CHECK(count(check_calls(gru_step(), {.to = Form::loop}).model, "Loop") == 1);
  CHECK(count(check_calls(gru_step(), {.keep = {"GRU"}}).model, "GRU") == 1);
  const ModelProto unrolled = check_calls(gru_step(), {.to = Form::unroll, .dims = {{"T", 4}}}).model;
  CHECK(count(unrolled, "Scan") + count(unrolled, "GRU") == 0);
  CHECK_SAYS(check_calls(gru_step("1", 7)).warnings(), "the first with all that --sequence needs");
}

TEST_CASE("states are offered and never guessed, and a model needs none") {
  CHECK(refusal(gru_step(), {.sequence = true}).ends_with(": --state h=h_next"));
  check_calls(short_model("(float[4] x) => (float y) { y = Softmax (x) }"));
  CHECK_SAYS(checked(gru_step(), with_own_states(gru_step())).warnings(), "--state changes nothing");
}

TEST_CASE("two signals that look like data and a state go through --sequence with --stateless") {
  const ModelProto model = short_model(R"((float[4] left, float[4] right) => (float mid, float side)
    { mid = Add (left, right) side = Sub (left, right) })");
  CHECK_SAYS(refusal(model, {.sequence = true}), "add --stateless");
  CHECK(check_calls(model, {.stateless = true}).warnings().empty());
  CHECK_SAYS(refusal(gru_step(), many_calls(gru_step(), {.stateless = true})), "'h' is a state");
  CHECK_SAYS(checked(model, {.stateless = true}).warnings(), "--stateless changes nothing");
}

TEST_CASE("among many states of one shape, each input is offered one output, in order") {
  const ModelProto model = short_model(R"((float[1] x, float[2] a, float[2] b, float[2] c, float[2] d)
    => (float p, float q, float r, float s) { p = Add (x, a) q = Neg (b) r = Neg (c) s = Neg (d) })");
  CHECK(refusal(model, {.sequence = true}).ends_with(": --state a=p --state b=q --state c=r --state d=s"));
}

TEST_CASE("a pair that cannot be fed back is refused by its names") {
  const ModelProto model = short_model(
      "(float[4] x, float[4] h) => (float y, int64 whole, float part) { y = Add (x, h) whole = Cast <to = 7> (y) "
      "part = Slice (y, {0}, {2}) }");
  const auto refused = [&](const std::map<std::string, std::string>& states) {
    return refusal(model, {.states = states, .sequence = true});
  };
  CHECK_SAYS(refused({{"y", "h"}}), "'y' is no input");
  CHECK_SAYS(refused({{"h", "z"}}), "'z' is no output");
  CHECK_SAYS(refused({{"h", "whole"}}), "the output is int64 [4], and the input is float32 [4]");
  CHECK_SAYS(refused({{"h", "part"}}), "the output is float32 [2]");
  CHECK_SAYS(refused({{"h", "y"}, {"x", "y"}}), "each input needs an output of its own");
  const ModelProto only_a_state = short_model("(float[4] h) => (float h_next) { h_next = Sin (h) }");
  CHECK_SAYS(refusal(only_a_state, many_calls(only_a_state)), "none is left to count the calls");
}

TEST_CASE("a state that grows stays in a Loop, and the work before it leaves") {
  const Converted result = check_calls(short_model(R"((float[1,4] x, float[P,4] keys) => (float y, float keys_next) {
    k = Sin (x) keys_next = Concat <axis = 0> (keys, k) y = ReduceMean <axes = [0]> (keys_next) })"));
  CHECK(op_types(graph_attribute(first(result.model, "Loop"), "body")).starts_with("Gather Concat ReduceMean"));
  CHECK_SAYS(result.warnings(), "may change its shape");
}

TEST_CASE("no calls are an error, and not a state of zeros") {
  if (!has_runtime()) return;
  const ModelProto model =
      short_model(R"((float[1,1,3] x, float[1,1,4] h, float[1,1,4] c) => (float h_next, float c_next) {
    y, h_next, c_next = LSTM <hidden_size = 4> (x, W, R, B, _, h, c) })",
                  weights("LSTM", 3, 4));
  NamedTensors feeds = random_feeds(model);
  feeds.at("x") = normal({0, 1, 1, 3});
  CHECK_THROWS(run(checked(model, many_calls(model, {.to = Form::native})).model, feeds));
  const ModelProto guarded = checked(gru_step(), many_calls(gru_step(), {.target = "onnxruntime"})).model;
  CHECK_THROWS_WITH(run(guarded, {{"x", normal({0, 1, 2, 3})}, {"h", normal({1, 2, 4})}}),
                    doctest::Contains("the_input_must_not_be_empty"));
}

TEST_CASE("a streamed model names its own states, and loses its description") {
  const ModelProto whole =
      along_time("c = Conv <pads = [2, 0]> (X, K) Y = CumSum (c, {=2})", "T", {{"K", normal({4, 4, 3})}});
  const Converted streamed = checked(whole, streaming("T", {.dims = {{"T", 1}}}));
  const Converted result = checked(streamed.model, {.sequence = true});
  CHECK(result.model.metadata_props().empty());
  if (!has_runtime()) return;
  const Tensor x = normal({2, 4, 6});
  NamedTensors feeds = zero_states(result, 2);
  feeds.emplace("X", x.transposed({2, 0, 1}).reshaped({6, 2, 4, 1}));
  check_close({{"Y", run(result.model, feeds).at("Y").reshaped({6, 2, 4}).transposed({1, 2, 0})}},
              run(whole, {{"X", x}}));
}

TEST_CASE("--verify calls the original once for each entry") {
  if (!has_runtime()) return;
  const ModelProto model = gru_step();
  const Verification verification = verified(model, many_calls(model));
  CHECK(verification.passed);
  CHECK(verification.outputs.size() == 2);
  CHECK(verified(model, many_calls(model, {.dims = {{"T", 4}}, .shapes = {{"x", {1, 2, 3}}}})).passed);
  CHECK_THROWS_WITH(verified(model, many_calls(model, {.quantize = Quantize::int8, .tolerance = 1e-9})),
                    doctest::Contains("output 'y' is"));
}

TEST_CASE("PyTorch's step with a packed state becomes one convolution and one layer") {
  ModelProto model;
  REQUIRE(model.ParseFromString(read_file(test_model("lstm_frame.onnx"))));
  const Converted result = check_calls(model, {.target = "onnxruntime", .states = {{"state", "next_state"}}});
  CHECK(count(result.model, "Scan") == 0);
  CHECK(count(result.model, "LSTM") == 1);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
