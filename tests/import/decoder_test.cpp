// Loops that feed each result to the next step, and keep them all.

#include "tests/support/target_file.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

struct Collecting {
  const char* first;
  std::string_view type;
  const char* append;
  const char* join;
};

constexpr std::string_view kList = "float[]";  // Of an item: the parser of ONNX 1.12 has no type for a list.
constexpr const char* kAppend = "SequenceInsert (kept, y)";
constexpr Collecting kGrowing{"start", "float[?,?,3]", "Concat <axis = 1> (kept, y)", "Identity"};
constexpr std::array kWays{Collecting{"none", kList, kAppend, "ConcatFromSequence <axis = -2>"},
                           Collecting{"none", kList, kAppend, "ConcatFromSequence <axis = 2>"},
                           Collecting{"none", kList, kAppend, "ConcatFromSequence <axis = 0>"},
                           Collecting{"begun", kList, kAppend, "ConcatFromSequence <axis = 1>"}, kGrowing};

/// It starts from the last step of X, which has a size of 1 only if X has a step. `goes_on` is its condition.
ModelProto decoder_that_is(const Collecting& way, const std::string& goes_on = "Identity (go)") {
  ModelProto model = model_of(fmt::format(R"(g (float[N,T,3] X, int64 count) => (float[?,?,?] Y) {{
      start = Slice (X, minus, end, one)  none = SequenceEmpty ()
      first = ReduceMean <axes = [1]> (X)  begun = SequenceInsert (none, first)
      last, all = Loop (count, yes, start, {0}) <body = b (int64 i, bool go, float[?,?,3] x, {1} kept) => (
          bool more, float[?,?,3] y, {1} longer) {{
        row = Squeeze (x, one)  sums = MatMul (row, W)  h = Tanh (sums)  y = Unsqueeze (h, one)
        longer = {2}  more = {4} }}>
      Y = {3} (all) }})",
                                          way.first, way.type, way.append, way.join, goes_on),
                              {{"W", normal({3, 3})},
                               {"yes", scalar(Type::boolean, 1)},
                               {"two", int64(2)},
                               {"one", int_list({1})},
                               {"minus", int_list({-1})},
                               {"end", int_list({INT32_MAX})}});
  if (way.type != kList) return model;
  NodeProto& loop = *std::ranges::find(*model.mutable_graph()->mutable_node(), "Loop", &NodeProto::op_type);
  GraphProto& body = *loop.mutable_attribute(0)->mutable_g();
  for (ValueInfoProto* list : {body.mutable_input(3), body.mutable_output(2)}) {
    const auto item = list->type();
    *list->mutable_type()->mutable_sequence_type()->mutable_elem_type() = item;
  }
  return model;
}

constexpr const char* kShapeOperators =
    R"(, "Gather", "Identity", "Less", "ReduceMean", "Shape", "Squeeze", "Unsqueeze")";

TEST_CASE("a decoder needs no list, and no state that grows, however it stops") {
  const TargetFile file;
  const Options options = file.with(kShapeOperators + std::string(R"(, "Loop")"));
  for (const Collecting& way : kWays) {
    for (const char* goes_on : {"Identity (go)", "Less (i, two)"}) {
      CAPTURE(way.join);
      for (const int64_t steps : {1, 5}) {
        const NamedTensors feeds{{"X", normal({2, 4, 3})}, {"count", int64(steps)}};
        const ModelProto result = agreeing(decoder_that_is(way, goes_on), feeds, options).model;
        CHECK(first(result, "Loop").input_size() == 3);
      }
    }
  }
}

TEST_CASE("a list whose items are all known is joined directly") {
  const ModelProto model = model_of(R"(g (float[2,3] X) => (float[2,3,3] Y) {
      a = Tanh (X)  b = Tanh (a)  two = SequenceConstruct (X, a)  three = SequenceInsert (two, b)
      Y = ConcatFromSequence <axis = -1, new_axis = 1> (three) })");
  const ModelProto result = agreeing(model, {{"X", normal({2, 3})}}, {.simplify = true}).model;
  CHECK(op_types(result.graph()) == "Tanh Tanh Unsqueeze Unsqueeze Unsqueeze Concat");
}

TEST_CASE("a tensor that grows, or a list, keeps its start after no steps") {
  for (const Collecting& way : {kGrowing, kWays[3]}) {
    agreeing(decoder_that_is(way), {{"X", normal({2, 4, 3})}, {"count", int64(0)}}, {.target = "onnxruntime"});
  }
}

TEST_CASE(
    "a decoder of a fixed count is unrolled for a runtime with no Loop, although its state may change its shape") {
  const TargetFile file;
  for (const char* more : {"", R"(, "Scan")"}) {
    for (const Collecting& way : kWays) {
      const ModelProto model = decoder_that_is(way);
      const ModelProto result =
          checked(model, file.with(kShapeOperators + std::string(more), "", {.set = {{"count", "4"}}})).model;
      CHECK(count(result, "Tanh") == 4);
      const Tensor x = normal({2, 6, 3});
      if (has_runtime()) check_close(run(result, {{"X", x}}), run(model, {{"X", x}, {"count", int64(4)}}));
    }
  }
}

TEST_CASE("a tensor stays a state if the body reads it, or if its items differ in length") {
  for (const char* item : {"y = ReduceMean <axes = [1]> (kept)", "y = Slice (X, zero, upto, one)"}) {
    const ModelProto model =
        model_of(fmt::format(R"(g (float[2,4,3] X, int64 count) => (float[2,?,3] Y) {{
        Y = Loop (count, yes, X) <body = b (int64 i, bool go, float[2,?,3] kept) => (bool more, float[2,?,3] longer) {{
          upto = Add (i, one)  {}  longer = Concat <axis = 1> (kept, y)  more = Identity (go) }}> }})",
                             item),
                 {{"yes", scalar(Type::boolean, 1)}, {"zero", int_list({0})}, {"one", int_list({1})}});
    const NamedTensors feeds{{"X", normal({2, 4, 3})}, {"count", int64(3)}};
    CHECK(first(agreeing(model, feeds, {.target = "onnxruntime"}).model, "Loop").input_size() == 3);
    const ModelProto unrolled = checked(model, {.set = {{"count", "3"}}, .target = "onnx2torch"}).model;
    if (has_runtime()) check_close(run(unrolled, {{"X", feeds.at("X")}}), run(model, feeds));
  }
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
