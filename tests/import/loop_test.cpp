#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

const Options kLoops{.loops = true};

/// A Loop over X [5 or T, 2, 3], with the iteration number i and a counter t of its own. The default is a for loop.
struct LoopCase {
  std::string length = "5";
  std::string trips = "length";
  std::string entry = "yes";
  std::string start = "zero";
  std::string stride = "one";
  std::string index = "i";
  std::string condition = "c2 = Identity (c)";
  std::string update = "h2 = Tanh (sum)";

  std::string text() const {
    return fmt::format(R"(g (float[{},2,3] X, float[2,4] h0) => (float[2,4] last, float[S,2,4] Y) {{
      shape = Shape (X)
      length = Gather (shape, zero)
      shorter = Sub (length, one)
      longer = Add (length, one)
      has_steps = Less (zero, length)
      has_many = Less (four, length)
      t0 = Cast <to = 6> ({})
      stride = Cast <to = 6> ({})
      t_end, last, w_end, Y = Loop ({}, {}, t0, h0, W) <body = b (int64 i, bool c, int32 t, float[2,4] h, float[3,4] w)
          => (bool c2, int32 t2, float[2,4] h2, float[3,4] w2, float[2,4] y) {{
        t2 = Add (t, stride)
        i2 = Add (i, one)
        w2 = Identity (w)
        back = Sub (shorter, i)
        x = Gather (X, {})
        from_x = MatMul (x, w)
        sum = Gemm (h, R, from_x) {} y = Identity (h2) {} }}> }})",
                       length, start, stride, trips, entry, index, update, condition);
  }

  ModelProto model() const {
    return model_of(text(), {{"W", normal({3, 4})},
                             {"R", normal({4, 4})},
                             {"zero", int64(0)},
                             {"one", int64(1)},
                             {"two", int64(2)},
                             {"four", int64(4)},
                             {"five", int64(5)},
                             {"six", int64(6)},
                             {"endless", int64(INT64_MAX)},
                             {"yes", scalar(Type::boolean, 1)},
                             {"no", scalar(Type::boolean, 0)}});
  }
};

NamedTensors feeds_of(int64_t length) { return {{"X", normal({length, 2, 3})}, {"h0", normal({2, 4})}}; }

std::string random_comparison(const std::string& result) {
  const auto type = one_of<int>({1, 6, 7});
  const auto [op, operands] = one_of<std::pair<std::string, std::string>>({{"Less", "ab"},
                                                                           {"Less", "ab"},
                                                                           {"Greater", "ba"},
                                                                           {"LessOrEqual", "ab"},
                                                                           {"GreaterOrEqual", "ba"},
                                                                           {"GreaterOrEqual", "ab"},
                                                                           {"Less", "ba"}});
  const bool is_negated = (op.starts_with("Less") != (operands == "ab")) != chance(0.05);
  return fmt::format("{}a = Cast <to = {}> ({}) {}b = Cast <to = {}> ({}) {}c = {} ({}{}, {}{}) {}{}{}c) ", result,
                     type, one_of<std::string>({"i", "t", "i2", "t2", "t2"}), result, type,
                     one_of<std::string>({"length", "length", "shorter", "longer", "four", "five", "six"}), result, op,
                     result, operands[0], result, operands[1], result, is_negated ? " = Not (" : " = Identity (",
                     result);
}

LoopCase random_loop() {
  const auto mostly = [](const std::string& usual, const std::vector<std::string>& others) {
    return chance(0.7) ? usual : one_of(others);
  };
  return {
      .length = one_of<std::string>({"5", "T"}),
      .trips = one_of<std::string>({"length", "length", "five", "four", "six", "shorter", "longer", "endless", "_"}),
      .entry = mostly("yes", {"no", "has_steps", "has_many", "_"}),
      .start = mostly("zero", {"zero", "one"}),
      .stride = mostly("one", {"one", "two", "zero"}),
      .index = mostly(one_of<std::string>({"i", "t"}), {"i", "t2", "back", "zero"}),
      .condition = one_of<std::string>(
          {"c2 = Identity (c)", random_comparison("c2"), random_comparison("p") + "c2 = And (p, c)",
           random_comparison("p") + random_comparison("q") + mostly("c2 = And (p, q)", {"c2 = Or (p, q)"})})};
}

TEST_CASE("no Loop over counters and bounds and conditions changes its outputs") {
  if (!has_runtime()) return;
  int converted = 0;
  for (int trial = 0; trial < cases(1500); ++trial) {
    const LoopCase loop = random_loop();
    INFO(loop.text());
    const ModelProto model = loop.model();
    const ModelProto result = unchecked(model, kLoops).model;
    if (count(result, "Loop") == 1) {
      CHECK((result.SerializeAsString() == model.SerializeAsString()));
      continue;
    }
    ++converted;
    for (const int64_t length : loop.length == "T" ? Ints{1, 4, 5, 7} : Ints{5}) {
      const NamedTensors feeds = feeds_of(length);
      check_close(run(result, feeds), run(model, feeds));
    }
  }
  CHECK(converted > cases(150));
}

TEST_CASE("a for loop and a while loop become the same lean Scan") {
  const LoopCase counted{.length = "T"};
  const LoopCase tested{.trips = "endless",
                        .entry = "has_steps",
                        .index = "t",
                        .condition =
                            "ft = Cast <to = 1> (t2) bound = Cast <to = 1> (five) p = Less (ft, bound) q = Less (i, "
                            "length) c2 = And (p, q)"};
  for (const LoopCase& loop : {counted, tested}) {
    const ModelProto result = agreeing(loop.model(), feeds_of(5), kLoops).model;
    std::vector<std::string> ops;
    for (const NodeProto& node : graph_attribute(first(result, "Scan"), "body").node()) ops.push_back(node.op_type());
    CHECK(fmt::to_string(fmt::join(ops, ", ")) == "Gemm, Tanh, Identity");
  }
}

TEST_CASE("a Loop that cannot be proved stays with the reason") {
  const std::vector<std::pair<LoopCase, std::string>> cases{
      {{.trips = "four"}, "stops before the last of 5 steps"},
      {{.trips = "six"}, "nothing stops it"},
      {{.length = "T", .trips = "five"}, "may differ from the length"},
      {{.length = "T", .entry = "has_many"}, "may not start"},
      {{.index = "back"}, "reads a tensor step by step"},
      {{.condition = "mass = ReduceL1 <keepdims = 0> (h2) most = Cast <to = 1> (four) c2 = Less (mass, most)"},
       "may stop on data"},
      {{.update = "h2 = Concat <axis = 0> (sum, sum)"}, "may change its shape"}};
  for (const auto& [loop, reason] : cases) {
    const Report report = unchecked(loop.model(), kLoops).report;
    CHECK(report.nodes.at(0).outcome == Outcome::kept);
    CHECK_SAYS(report.nodes.at(0).reason, reason);
  }
}

TEST_CASE("a body may compute with the iteration number") {
  const LoopCase loop{.length = "T", .update = "age = Cast <to = 1> (i2) h2 = Div (sum, age)"};
  CHECK(count(agreeing(loop.model(), feeds_of(6), kLoops).model, "Loop") == 0);
}

TEST_CASE("several tensors are iterated over along any axis and an output may repeat") {
  const ModelProto model = model_of(R"(g (float[2,T,3] X, float[2,3,T] Z) => (float[T,2,3] a, float[T,2,3] b) {
    shape = Shape (X)
    length = Gather (shape, one)
    a, b = Loop (length, yes) <body = b (int64 i, bool c) => (bool c2, float[2,3] y, float[2,3] same) {
      c2 = Identity (c) x = Gather <axis = 1> (X, i) z = Gather <axis = -1> (Z, i) y = Mul (x, z) same = Identity (y) }> })",
                                    {{"one", int64(1)}, {"yes", scalar(Type::boolean, 1)}});
  CHECK(count(agreeing(model, {{"X", normal({2, 4, 3})}, {"Z", normal({2, 3, 4})}}, kLoops).model, "Loop") == 0);
}

TEST_CASE("without the flag a Loop stays and the flag is suggested") {
  const ModelProto model = LoopCase().model();
  const Converted result = unchecked(model);
  CHECK((result.model.SerializeAsString() == model.SerializeAsString()));
  CHECK_SAYS(result.report.nodes.at(0).reason, "--loops would convert it");
}

TEST_CASE("dimensions that share a name but not a size fail loudly") {
  for (const int opset : {9, 17}) {
    const ModelProto model = model_of(R"(g (float[T,3] X, float[T,3] Z) => (float[S,3] Y) {
      shape = Shape (Z)
      length = Gather (shape, zero)
      n, Y = Loop (length, yes, zero) <body = b (int64 i, bool c, int64 k) => (bool c2, int64 k2, float[3] y) {
        c2 = Identity (c) k2 = Identity (k) x = Gather (X, i) y = Tanh (x) }> })",
                                      {{"zero", int64(0)}, {"yes", scalar(Type::boolean, 1)}}, opset);
    const ModelProto result = agreeing(model, {{"X", normal({7, 3})}, {"Z", normal({7, 3})}}, kLoops).model;
    CHECK(count(result, "Loop") == 0);
    if (has_runtime()) CHECK_THROWS_AS(run(result, {{"X", normal({7, 3})}, {"Z", normal({4, 3})}}), InputError);
  }
}

TEST_CASE("a batch-first loop keeps its dynamic batch through a Slice of the whole axis") {
  const ModelProto model = model_of(
      R"(g (float[N,T,3] X, float[N,3] h0) => (float[N,3] last) {
    shape = Shape (X)
    length = Gather (shape, one)
    last = Loop (length, yes, h0) <body = b (int64 i, bool c, float[N,3] h) => (bool c2, float[N,3] h2) {
      c2 = Identity (c) all = Slice (X, start, end, start) x = Gather <axis = 1> (all, i) s = Add (x, h) h2 = Tanh (s) }> })",
      {{"one", int64(1)}, {"start", int_list({0})}, {"end", int_list({INT64_MAX})}, {"yes", scalar(Type::boolean, 1)}});
  CHECK(count(agreeing(model, {{"X", normal({2, 4, 3})}, {"h0", normal({2, 3})}}, kLoops).model, "Loop") == 0);
}

TEST_CASE("a Loop stays if ONNX would infer another size for its results than ONNX Runtime computes") {
  const std::string pool = "MaxPool <kernel_shape = [1], strides = [2], ceil_mode = 1>";
  for (const auto& [before, inside] :
       std::vector<std::pair<std::string, std::string>>{{"Identity", pool}, {pool, "Tanh"}}) {
    const ModelProto model =
        model_of(fmt::format(R"(g (float[3,2,6] X) => (float[A,B,C,D] Y) {{ p = {} (X) Z = Unsqueeze (p, second)
      Y = Loop (three, yes) <body = b (int64 i, bool c) => (bool c2, float[1,2,K] y) {{
        c2 = Identity (c) x = Gather (Z, i) y = {} (x) }}> }})",
                             before, inside),
                 {{"three", int64(3)}, {"second", int_list({1})}, {"yes", scalar(Type::boolean, 1)}});
    CHECK_SAYS(unchecked(model, kLoops).report.nodes.at(0).reason, "may disagree on the shape of");
  }
}

TEST_CASE("a Loop that a flag cannot serve gets a warning") {
  CHECK_SAYS(unchecked(LoopCase().model(), {.to = Form::unroll}).warnings(), "still has this Loop");
  CHECK_SAYS(unchecked(LoopCase().model(), {.quantize = Quantize::int8}).warnings(),
             "stays in floating point, because it stays a Loop: --loops would convert it");
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
