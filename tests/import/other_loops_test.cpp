#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

// Loops that read no tensor with Gather.

const Options kLoops{.loops = true};
const Options kUnrolled{.to = Form::unroll, .loops = true};

/// `split` makes the list `steps` from X, and `take` makes x [2, 4] from its item.
ModelProto over_a_list(const std::string& shape, const std::string& split,
                       const std::string& take = "Identity (item)") {
  return model_of(fmt::format(R"(g (float[{}] X, float[2,4] h0) => (float[2,4] last) {{
    steps = {} length = SequenceLength (steps)
    last = Loop (length, yes, h0) <body = b (int64 t, bool go, float[2,4] h) => (bool go2, float[2,4] h2) {{
      item = SequenceAt (steps, t) x = {} s = Gemm (h, R, x) h2 = Tanh (s) go2 = Identity (go) }}> }})",
                              shape, split, take),
                  {{"R", normal({4, 4})},
                   {"yes", scalar(Type::boolean, 1)},
                   {"one", int64(1)},
                   {"two", int64(2)},
                   {"first", int_list({0})}});
}

void check_becomes_a_scan(const ModelProto& model, const Shape& shape) {
  const NamedTensors feeds{{"X", normal(shape)}, {"h0", normal({2, 4})}};
  const ModelProto result = agreeing(model, feeds, kLoops).model;
  CHECK(count(result, "Scan") == 1);
  CHECK(count(result, "SplitToSequence") + count(result, "Loop") == 0);
}

TEST_CASE("a Loop over the list from unbind becomes a Scan") {
  check_becomes_a_scan(over_a_list("T,2,4", "SplitToSequence <keepdims = 0> (X)"), {5, 2, 4});
  check_becomes_a_scan(over_a_list("T,2,4", "SplitToSequence <keepdims = 0> (X, one)"), {5, 2, 4});
  check_becomes_a_scan(over_a_list("2,T,4", "SplitToSequence <axis = -2, keepdims = 0> (X, one)"), {2, 5, 4});
  check_becomes_a_scan(over_a_list("T,2,4", "SplitToSequence (X, one)", "Squeeze (item, first)"), {5, 2, 4});
}

TEST_CASE("enumerate and zip count to the smallest of their lengths") {
  const auto counting_to = [](const std::string& other) {
    return model_of(fmt::format(R"(g (float[T,2,4] X, float[2,4] h0) => (float[T,2,4] Y) {{
      steps = SplitToSequence <keepdims = 0> (X, one) n = SequenceLength (steps) own = Unsqueeze (n, first)
      both = Concat <axis = 0> ({}, own) length = ReduceMin <keepdims = 0> (both) empty = SequenceEmpty ()
      last, all = Loop (length, yes, h0, empty) <body = b (int64 t, bool go, float[2,4] h, float[2,4] seen) => (bool go2, float[2,4] h2, float[2,4] seen2) {{
        x = SequenceAt (steps, t) s = Gemm (h, R, x) h2 = Tanh (s) seen2 = SequenceInsert (seen, h2) go2 = Identity (go) }}>
      Y = ConcatFromSequence <axis = 0, new_axis = 1> (all) }})",
                                other),
                    {{"R", normal({4, 4})},
                     {"yes", scalar(Type::boolean, 1)},
                     {"one", int64(1)},
                     {"first", int_list({0})},
                     {"endless", int_list({INT64_MAX})},
                     {"three", int_list({3})}});
  };
  // The parser of ONNX 1.12 knows no sequence types.
  const auto with_list_types = [](ModelProto model) {
    GraphProto& body = *subgraphs(*model.mutable_graph()->mutable_node(6))[0];
    for (ValueInfoProto* list : {body.mutable_input(3), body.mutable_output(2)}) {
      const onnx::TypeProto item = list->type();
      *list->mutable_type()->mutable_sequence_type()->mutable_elem_type() = item;
    }
    return model;
  };
  for (const char* other : {"endless", "own"}) {
    const ModelProto model = with_list_types(counting_to(other));
    check_becomes_a_scan(model, {5, 2, 4});
    if (has_runtime()) CHECK(verified(model, kLoops).layers.size() == 1);
  }
  CHECK(count(unchecked(with_list_types(counting_to("three")), kLoops).model, "Loop") == 1);
}

TEST_CASE("a Loop over longer parts stays") {
  const ModelProto model = over_a_list("T,4", "SplitToSequence (X, two)");
  CHECK(count(agreeing(model, {{"X", normal({6, 4})}, {"h0", normal({2, 4})}}, kLoops).model, "Loop") == 1);
}

/// A forecast that feeds itself, and adds the step's number.
ModelProto forecast(const std::string& trips, const std::string& entry, const std::string& condition,
                    const std::string& more = "h2 = Tanh (s)") {
  return model_of(fmt::format(R"(g (float[N,4] X, int64 fed) => (float[S,N,4] Y) {{
    last, Y = Loop ({}, {}, X) <body = b (int64 t, bool go, float[N,4] h) => (bool go2, float[N,4] h2, float[N,4] y) {{
      m = MatMul (h, R) when = Cast <to = 1> (t) s = Add (m, when) {} y = Identity (h2) go2 = {} }}> }})",
                              trips, entry, more, condition),
                  weights("RNN", 4, 4,
                          {{"R", normal({4, 4})},
                           {"yes", scalar(Type::boolean, 1)},
                           {"zero", int64(0)},
                           {"three", int64(3)},
                           {"five", int64(5)},
                           {"million", int64(1'000'000)},
                           {"axis", int_list({0})},
                           {"two_axes", int_list({0, 1})}}));
}

NamedTensors forecast_feeds() { return {{"X", normal({2, 4})}, {"fed", int64(2)}}; }

TEST_CASE("a Loop with a fixed count is written out") {
  for (const auto& [model, steps] :
       {std::pair(forecast("three", "yes", "Identity (go)"), 3),
        std::pair(forecast("five", "yes", "Less (t, three)"), 4), std::pair(forecast("_", "yes", "Less (t, five)"), 6),
        std::pair(forecast("three", "_", "Less (t, five)"), 3)}) {
    const Converted result = agreeing(model, forecast_feeds(), kUnrolled);
    CHECK(count(result.model, "Tanh") == steps);
    CHECK(count(result.model, "Loop") + count(result.model, "Scan") == 0);
    CHECK(result.report.nodes.at(0).outcome == Outcome::unrolled);
  }
}

TEST_CASE("any other Loop that iterates over nothing stays with a warning") {
  for (const ModelProto& model : {forecast("fed", "yes", "Identity (go)"), forecast("zero", "yes", "Identity (go)"),
                                  forecast("five", "yes", "Less (t, fed)"), forecast("five", "_", "Less (t, three)"),
                                  forecast("million", "yes", "Identity (go)")}) {
    const Converted result = unchecked(model, kUnrolled);
    CHECK(count(result.model, "Loop") == 1);
    CHECK_SAYS(result.warnings(), "still has this Loop");
  }
}

TEST_CASE("a counted Loop is no Scan and has no state to stream") {
  const ModelProto model = forecast("three", "yes", "Identity (go)");
  CHECK_SAYS(checked(model, kLoops).report.nodes.at(0).reason, "--loops --to unroll would write out its 3 steps");
  CHECK_SAYS(refusal(model, {.to = Form::unroll, .loops = true, .expose_state = std::vector<std::string>()}),
             "it is a Loop: no Gather");
}

TEST_CASE("a layer in a Loop is unrolled by the shape of the Loop's state") {
  const ModelProto model = forecast("three", "yes", "Identity (go)",
                                    "x = Unsqueeze (s, axis) V = Unsqueeze (R, axis) all = RNN <hidden_size = 4> (x, "
                                    "W, V) h2 = Squeeze (all, two_axes)");
  const Converted result = agreeing(model, forecast_feeds(), kUnrolled);
  CHECK(count(result.model, "Tanh") == 3);
  for (const NodeReport& entry : result.report.nodes) CHECK(entry.outcome == Outcome::unrolled);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
