#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

const Options kLoops{.loops = true};

/// The nodes that collect in `list` an item for each row x of X. The parser of ONNX 1.12 has no sequence types, so the
/// body leaves those out.
std::string collecting(const std::string& item, Type type = Type::float32) {
  return fmt::format(R"(empty = SequenceEmpty <dtype = {}> ()
    list = Loop (three, yes, empty) <body = b (int64 i, bool c, float[] items) => (bool c2, float[] more) {{
      c2 = Identity (c) x = Gather (X, i) {} more = SequenceInsert (items, item) }}> )",
                     static_cast<int>(type), item);
}

ModelProto with_lists(const std::string& graph, int opset = 17) {
  ModelProto model = model_of(
      graph, {{"three", int64(3)}, {"yes", scalar(Type::boolean, 1)}, {"start", int_list({0})}, {"end", int_list({9})}},
      opset);
  for_each_graph(*model.mutable_graph(), [](GraphProto& body) {
    if (body.name() != "b") return;
    body.mutable_input(2)->clear_type();
    body.mutable_output(1)->clear_type();
  });
  return model;
}

ModelProto joining(const std::string& item) {
  return with_lists("g (float[3,K] X) => (float[L] Y) {" + collecting(item) +
                    "Y = ConcatFromSequence <axis = 0> (list) }");
}

TEST_CASE("a list becomes an output only if its items have one shape") {
  CHECK(count(agreeing(joining("item = Tanh (x)"), {{"X", normal({3, 4})}}, kLoops).model, "Loop") == 0);
  for (const char* part : {"from = Unsqueeze (i, start) part = Slice (x, from, end)",
                           "n = Neg (x) positive = Less (n, x) part = Compress (x, positive)"}) {
    // The Reshape tells ONNX 1.12 the rank.
    const ModelProto model =
        joining(fmt::format("{} flat = Constant <value = int64[1] {{-1}}> () item = Reshape (part, flat)", part));
    CHECK_SAYS(unchecked(model, kLoops).report.nodes.at(0).reason, "the items of 'list' may differ in shape");
  }
}

TEST_CASE("a list of a type that cannot be split again keeps its Loop") {
  const ModelProto model = with_lists("g (int8[3,4] X) => (int8[L] Y) {" + collecting("item = Neg (x)", Type::int8) +
                                      "Y = ConcatFromSequence <axis = 0> (list) }");
  CHECK_SAYS(unchecked(model, kLoops).report.nodes.at(0).reason, "a list of int8");
}

TEST_CASE("another branch's list of the same name is not taken for the Loop's") {
  const std::string stack = "stacked = ConcatFromSequence <axis = 0, new_axis = 1> (list)";
  const ModelProto model =
      with_lists(fmt::format("g (float[3,3] X, bool flag) => (float[3,3] Y) {{ Y = If (flag) <then_branch = t () => "
                             "(float[3,3] stacked) {{{}{}}}, else_branch = e () => (float[3,3] stacked) {{ list = "
                             "SplitToSequence <axis = 1, keepdims = 0> (X) {}}}> }}",
                             collecting("item = Tanh (x)"), stack, stack));
  for (const double flag : {0, 1}) {
    const Converted result = agreeing(model, {{"X", normal({3, 3})}, {"flag", scalar(Type::boolean, flag)}}, kLoops);
    CHECK(count(result.model, "Loop") == 0);
  }
}

TEST_CASE("an unchanged list is not copied by an Identity that its opset lacks") {
  const ModelProto model = with_lists(R"(g (float[3,4] X) => (float[3,4] Y, float[3,4] Z) {
    given = SequenceConstruct (X)
    list, Y = Loop (three, yes, given) <body = b (int64 i, bool c, float[] items) => (bool c2, float[] items, float[4] y) {
      c2 = Identity (c) x = Gather (X, i) y = Tanh (x) }>
    Z = ConcatFromSequence <axis = 0> (list) })",
                                      13);
  CHECK(count(unchecked(model, kLoops).model, "Loop") == 1);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
