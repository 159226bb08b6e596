#include "onnx_rewrite/analysis/fact.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

Options exposing(Options options = {}) {
  options.expose_state.emplace();
  return options;
}

/// Feeds X in chunks of this many steps, and joins the chunks of Y.
NamedTensors streamed(const Converted& result, const Tensor& x, int64_t chunk) {
  if (!has_runtime()) return {};
  NamedTensors feeds;
  for (const StateReport& state : result.report.states) {
    if (!state.has_default) feeds.emplace(state.input, scalar(Type::float32, 0).broadcast({1, x.shape()[1], 4}));
  }
  std::vector<Tensor> chunks;
  for (int64_t start = 0; start < x.shape()[0]; start += chunk) {
    feeds.insert_or_assign("X", x.slice(0, start, chunk));
    const NamedTensors outputs = run(result.model, feeds);
    chunks.push_back(outputs.at("Y"));
    for (const StateReport& state : result.report.states) feeds.insert_or_assign(state.input, outputs.at(state.output));
  }
  return {{"Y", concat(chunks, 0)}};
}

/// A GRU whose initial state h0 the nodes compute, from the wanted `shape` or otherwise.
ModelProto starting_from(const std::string& nodes) {
  return model_of(R"(g (float[T,N,3] X) => (float[T,1,N,4] Y) {
    sizes = Shape (X) batch = Gather (sizes, one) shape = Concat <axis = 0> (one, batch, four) )" +
                      nodes + " Y = GRU <hidden_size = 4> (X, W, R, B, _, h0) }",
                  weights("GRU", 3, 4,
                          {{"one", int_list({1})},
                           {"four", int_list({4})},
                           {"zero", scalar(Type::float32, 0)},
                           {"learned", normal({1, 1, 4})}}));
}

TEST_CASE("a sequence in chunks gives what it gives whole") {
  const Tensor x = normal({6, 2, 3});
  for (const char* op : {"RNN", "GRU", "LSTM"}) {
    const ModelProto model = plain_layer(op);
    const NamedTensors whole = run(model, {{"X", x}});
    check_close(streamed(checked(model, exposing()), x, 2), whole);
    check_close(streamed(checked(model, exposing({.keep = {op}})), x, 3), whole);
    check_close(streamed(checked(model, exposing({.to = Form::unroll, .dims = {{"T", 1}}})), x, 1), whole);
    check_close(streamed(checked(model, exposing({.quantize = Quantize::int8})), x, 2), whole, 0.05);
  }
}

TEST_CASE("the new inputs and outputs follow the old and pair up") {
  ModelProto model = plain_layer("LSTM");
  model.mutable_graph()->mutable_node(0)->set_name("/encoder/LSTM");
  const GraphProto graph = checked(model, exposing()).model.graph();
  CHECK(fmt::to_string(fmt::join(names_of(graph.input()), ", ")) == "X, encoder_LSTM_h_in, encoder_LSTM_c_in");
  CHECK(fmt::to_string(fmt::join(names_of(graph.output()), ", ")) == "Y, encoder_LSTM_h_out, encoder_LSTM_c_out");
  CHECK(graph.input(1).type().tensor_type().shape().dim(1).dim_param() == "N");
}

TEST_CASE("zeros become an input however they were built and their nodes go") {
  const Tensor x = normal({6, 2, 3});
  for (const char* nodes : {"h0 = ConstantOfShape (shape)", "h0 = Expand (zero, shape)",
                            "e = Expand (learned, shape) h0 = Mul (e, zero)"}) {
    const ModelProto model = starting_from(nodes);
    const Converted result = checked(model, exposing({.keep = {"GRU"}}));
    CHECK(result.model.graph().node_size() == 1);
    check_close(streamed(result, x, 2), run(model, {{"X", x}}));
  }
}

TEST_CASE("a learned state stays as the default of its input") {
  const ModelProto model = starting_from("h0 = Expand (learned, shape)");
  const Converted result = checked(model, exposing());
  CHECK(result.report.states.at(0).has_default);
  const Tensor x = normal({6, 3, 3});
  check_close(streamed(result, x, 2), run(model, {{"X", x}}));
}

TEST_CASE("a part of a repeated state along its dynamic batch is not taken for empty") {
  const ModelProto model = starting_from("e = Expand (learned, shape) h0 = Slice (e, one, four, one)");
  CHECK_SAYS(refusal(model, exposing()), "is computed");
}

TEST_CASE("a row of length 0 keeps its state") {
  const ModelProto model = model_of(
      "g (float[T,N,3] X, int32[N] lengths) => (float[T,1,N,4] Y) { Y = GRU <hidden_size = 4> (X, W, R, B, lengths) }",
      weights("GRU", 3, 4));
  if (!has_runtime()) return;
  for (const Options& options : {exposing(), exposing({.keep = {"GRU"}})}) {
    const Tensor state = normal({1, 2, 4});
    const Tensor after =
        run(checked(model, options).model, {{"X", normal({3, 2, 3})}, {"lengths", int32s({2, 0})}, {"Y_h_in", state}})
            .at("Y_h_out");
    CHECK(difference(after.slice(1, 1, 1), state.slice(1, 1, 1)) == 0);
    CHECK(difference(after.slice(1, 0, 1), state.slice(1, 0, 1)) > 0.01);
  }
}

TEST_CASE("nodes that cannot stream are refused, and names choose among the rest") {
  const ModelProto model = model_of(R"(g (float[T,2,3] X, float[1,2,4] h0) => (float[T,1,2,4] Y) {
    first = GRU <hidden_size = 4> (X, W, R)
    second = GRU <hidden_size = 4> (X, W, R, B)
    backward = GRU <hidden_size = 4, direction = "reverse"> (X, W, R)
    fed = GRU <hidden_size = 4> (X, W, R, _, _, h0)
    fixed = GRU <hidden_size = 4> (X, W, R, _, lengths)
    Y = Sum (first, second, backward, fed, fixed) })",
                                    weights("GRU", 3, 4, {{"lengths", int32s({3, 2})}}));
  CHECK_SAYS(refusal(model, exposing()), "'backward': it is a reverse layer");
  const Converted all = checked(model, {.expose_state = std::vector<std::string>{"GRU"}});
  CHECK(all.report.states.size() == 2);
  CHECK_SAYS(all.warnings(), "'backward': not exposed, because it is reverse");
  CHECK_SAYS(all.warnings(), "'fed': not exposed, because its state h is already fed");
  CHECK_SAYS(all.warnings(), "'fixed': not exposed, because its sequence_lens are constant");

  const auto only = [](const std::string& name) { return Options{.expose_state = std::vector{name}}; };
  CHECK(fmt::to_string(fmt::join(names_of(checked(model, only("second")).model.graph().input()), ", ")) ==
        "X, h0, second_h_in");
  CHECK_SAYS(refusal(model, only("backward")), "there is no state to expose");
  CHECK_SAYS(refusal(model, only("third")), "--expose-state names 'third'");
}

TEST_CASE("a constant state is found behind fills and views and added zeros") {
  const Tensor x = normal({6, 3, 3});
  for (const char* nodes :
       {"h0 = ConstantOfShape <value = float[1] {0.5}> (shape)", "z = ConstantOfShape (shape) h0 = Add (z, learned)",
        "row = Reshape (learned, four) rows = Concat <axis = 0> (batch, four) e = Expand (row, rows) h0 = Reshape (e, "
        "shape)"}) {
    const ModelProto model = starting_from(nodes);
    const Converted result = checked(model, exposing());
    CHECK(result.report.states.at(0).has_default);
    check_close(streamed(result, x, 2), run(model, {{"X", x}}));
  }
}

ModelProto two_layers(const std::string& between) {
  return model_of(
      "g (float[T,2,4] X) => (float[A,1,B,4] Y) { y = GRU <hidden_size = 4> (X, W, R, B) s = Squeeze (y, one) " +
          between + " Y = GRU <hidden_size = 4> (x, W, R) }",
      weights("GRU", 4, 4,
              {{"one", int_list({1})},
               {"zero", int_list({0})},
               {"back", int_list({-1})},
               {"far", int_list({-1000})},
               {"kernel", normal({4, 4, 2})}}));
}

TEST_CASE("the state of a later layer has its batch too") {
  for (const Options& options : {exposing(), exposing({.keep = {"GRU"}})}) {
    const Converted result = checked(two_layers("x = Identity (s)"), options);
    CHECK(result.model.graph().input(2).type().tensor_type().shape().dim(1).dim_value() == 2);
    CHECK(result.warnings().empty());
  }
}

Options naming_both(Options options = {}) {
  options.expose_state = {"y", "Y"};
  return options;
}

TEST_CASE("a layer that reads its input reversed is exposed only by name") {
  for (const char* reversal :
       {"x = Slice (s, back, far, zero, back)", "end = Shape <end = 1> (s) x = Slice (s, end, far, zero, back)",
        "order = Concat <axis = 0> (one, zero) x = Gather (s, order)",
        R"(end = Shape <end = 1> (s) n = Squeeze (end) start = Squeeze (zero) step = Squeeze (one) last = Sub (n, step)
           rising = Range (start, n, step) order = Sub (last, rising) x = Gather (s, order))",
        R"(end = Shape <end = 1> (s) n = Squeeze (end) m = Squeeze (back) last = Add (n, m) order = Range (last, m, m)
           x = Gather (s, order))"}) {
    const ModelProto model = two_layers(reversal);
    CHECK_SAYS(refusal(model, exposing()), "as in --expose-state=y");
    CHECK(checked(model, naming_both()).report.states.size() == 2);
  }
}

TEST_CASE("whatever else a chunk needs from the one before is refused") {
  CHECK_SAYS(refusal(two_layers("x = Transpose <perm = [1, 0, 2]> (s)"), exposing()), "does not run along time");
  const ModelProto convolving = two_layers(
      "t = Transpose <perm = [1, 2, 0]> (s) c = Conv <pads = [1, 0]> (t, kernel) x = Transpose <perm = [2, 0, 1]> (c)");
  CHECK_SAYS(refusal(convolving, exposing()), "'c' needs its history from the chunk before\n  Use --stream X=0");
  CHECK(checked(convolving, naming_both()).report.states.size() == 2);
  CHECK_SAYS(refusal(two_layers("first = Squeeze (zero) x = CumSum (s, first)"), exposing()), "Use --stream X=0");
  const ModelProto striding = two_layers(
      "t = Transpose <perm = [1, 2, 0]> (s) c = Conv <strides = [2]> (t, kernel) x = Transpose <perm = [2, 0, 1]> (c)");
  CHECK_SAYS(refusal(striding, exposing()), "no multiple of 2");
  const auto traced_at = [&](int64_t length) {
    ModelProto model = striding;
    *model.mutable_graph()->mutable_input(0) = declare("X", {Type::float32, Sizes{length, 2, 4}});
    return model;
  };
  CHECK_SAYS(refusal(traced_at(49), exposing()), "no multiple of 2");
  CHECK(checked(traced_at(48), exposing()).report.states.size() == 2);
}

TEST_CASE("a traced length is followed through every input that has it, and stays fixed") {
  const auto beside_a_layer = [](const std::string& node) {
    return model_of(
        "g (float[40,1,3] X, float[1,3,40] U) => (float[40,1,1,4] Y, float[1,3,40] Z) { "
        "y = GRU <hidden_size = 4> (X, W, R) Y = Div (y, ten) Z = " +
            node + " }",
        weights("GRU", 3, 4, {{"ten", scalar(Type::float32, 10)}, {"kernel", normal({3, 3, 2})}}));
  };
  CHECK(checked(beside_a_layer("Relu (U)"), exposing()).report.states.size() == 1);
  CHECK_SAYS(refusal(beside_a_layer("Conv <pads = [1, 0]> (U, kernel)"), exposing()), "--stream U=2 --stream X=0");
}

TEST_CASE("verification tells whether chunks give the whole") {
  if (!has_runtime()) return;
  const auto streaming = [](const ModelProto& model, Options options = {}) {
    options.verify = true;
    return unchecked(model, naming_both(options));
  };
  const auto agree = [](const Converted& result) {
    return result.report.verification.value_or(Verification()).pieces_agree;
  };
  const ModelProto plain = two_layers("x = Identity (s)");
  CHECK(agree(streaming(plain)) == true);
  CHECK(agree(streaming(plain, {.to = Form::unroll, .dims = {{"T", 1}}})) == true);
  CHECK_FALSE(agree(streaming(checked(plain, {.keep = {"GRU"}, .dims = {{"T", 3}}}).model)).has_value());
  const Converted convolving =
      streaming(two_layers("t = Transpose <perm = [1, 2, 0]> (s) c = Conv <pads = [1, 0]> (t, kernel) x = Transpose "
                           "<perm = [2, 0, 1]> (c)"));
  CHECK(agree(convolving) == false);
  CHECK_SAYS(convolving.warnings(), "in chunks differs from the whole");
  CHECK_SAYS(compare(bytes_of(plain), bytes_of(checked(plain, exposing()).model)).failure, "--input y_h_in=FILE");
}

TEST_CASE("a history longer than a few chunks is found too") {
  if (!has_runtime()) return;
  const ModelProto model = two_layers(
      "t = Transpose <perm = [1, 2, 0]> (s) c = Conv <pads = [90, 0], dilations = [90]> (t, kernel) x = Transpose "
      "<perm = "
      "[2, 0, 1]> (c)");
  CHECK(verified(model, naming_both()).pieces_agree == false);
}

TEST_CASE("the error of int8 hides nothing that looks across a cut") {
  if (!has_runtime()) return;
  const Options int8 = naming_both({.quantize = Quantize::int8});
  CHECK(verified(two_layers("x = Identity (s)"), int8).pieces_agree == true);
  const ModelProto centred = two_layers(
      "m = ReduceMean <axes = [0]> (s) k = Constant <value = float {0.1}> () part = Mul (m, k) x = Sub (s, part)");
  CHECK(verified(centred, int8).pieces_agree == false);
}

TEST_CASE("a model that may relate any two steps is not said to stream") {
  if (!has_runtime()) return;
  // An echo after 90 steps, as a product with a matrix of T by T.
  const Verification found = verified(two_layers(R"(
    sizes = Shape <end = 1> (s) square = Concat <axis = 0> (sizes, sizes) zeros = ConstantOfShape (square)
    delay = EyeLike <k = -90> (zeros) echo = Einsum <equation = "ut,tnc->unc"> (delay, s) x = Add (s, echo))"),
                                      naming_both());
  CHECK_FALSE(found.pieces_agree.has_value());
  CHECK_SAYS(fmt::to_string(fmt::join(found.notes, ", ")), "no telling how far back");
}

TEST_CASE("an exposed int8 state that hardly varies is judged as its layer's own output") {
  if (!has_runtime()) return;
  const ModelProto model = model_of(
      "g (float[T,N,8] X) => (float[T,1,N,32] Y) { x = Mul (X, faint) Y = GRU <hidden_size = 32> (x, W, R, B) }",
      weights("GRU", 8, 32, {{"faint", scalar(Type::float32, 1e-3)}}));
  CHECK(verified(model, exposing({.quantize = Quantize::int8})).passed);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
