// The rules that write groups of nodes as fewer or cheaper ones.

#include <limits>

#include "tests/support/calls.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

/// The operators that are left, in a result that gives what the model gives.
std::string fused(const std::string& text, const NamedTensors& constants = {},
                  const Options& options = {.simplify = true}) {
  INFO(text);
  const ModelProto model = short_model(text, constants);
  return op_types(agreeing(model, random_feeds(model), options).model.graph());
}

std::string sped_up(const std::string& text, const NamedTensors& constants = {}) {
  return fused(text, constants, {.target = "onnxruntime"});
}

TEST_CASE("a BatchNormalization goes into the convolution before it") {
  const auto constants = [](const Shape& kernel) -> NamedTensors {
    return {{"K", normal(kernel)}, {"b", normal({6})},
            {"g", normal({6})},    {"s", normal({6})},
            {"m", normal({6})},    {"v", real_tensor(Type::float32, {1, 2, 0.5, 3, 0.1, 1.5}, {6})}};
  };
  const std::string head = "(float[2,4,T] x) => (float y) { ";
  const std::string norm = " n = BatchNormalization <epsilon = 0.01> (c, g, s, m, v) ";
  CHECK(fused(head + "c = Conv <group = 2> (x, K, b)" + norm + "y = Abs (n) }", constants({6, 2, 2})) == "Conv Abs");
  CHECK(fused(head + "c = ConvTranspose <group = 2, strides = [2]> (x, K)" + norm + "y = Abs (n) }",
              constants({4, 3, 2})) == "ConvTranspose Abs");
  CHECK(fused(head + "c = Conv (x, K)" + norm + "y = Add (n, c) }", constants({6, 4, 2})) ==
        "Conv BatchNormalization Add");
}

TEST_CASE("activations take their cheapest form") {
  const std::string head = "(float[2,3,T] x) => (float y) { ";
  const NamedTensors constants{{"two", scalar(Type::float32, 2)},
                               {"zero", scalar(Type::float32, 0)},
                               {"a", normal({1, 1})},
                               {"each", normal({3, 1})},
                               {"wide", normal({4, 1, 1, 1})}};
  CHECK(fused(head + "y = Pow (x, two) }", constants) == "Mul");
  CHECK(fused(head + "y = PRelu (x, a) }", constants) == "LeakyRelu");
  CHECK(fused(head + "y = PRelu (x, each) }", constants) == "PRelu");
  CHECK(fused(head + "g = Greater (x, zero) m = Mul (each, x) y = Where (g, x, m) }", constants) == "PRelu");
  CHECK(fused(head + "g = Greater (x, two) m = Mul (each, x) y = Where (g, x, m) }", constants) == "Greater Mul Where");
  CHECK(fused(head + "g = Greater (x, zero) m = Mul (wide, x) y = Where (g, x, m) }", constants) ==
        "Greater Mul Where");
  CHECK(fused(head + "p = Pow (x, two) m = ReduceMean <axes = [2]> (p) e = Add (m, two) r = Sqrt (e) y = Div (x, r) }",
              constants)
            .starts_with("Pow"));
}

TEST_CASE("a ScatterND of a box is a Concat, and what reads the box reads the updates") {
  const auto scattered = [](const Ints& indices, const Shape& shape, const std::string& updates,
                            const std::string& reader) {
    return fused(
        fmt::format("(float[2,4,N] x, float[{},N] u) => (float y) {{ s = ScatterND (x, at, u) {} }}", updates, reader),
        {{"at", int_tensor(indices, shape)}});
  };
  CHECK(scattered({0, 1, 0, 2, 1, 1, 1, 2}, {2, 2, 2}, "2,2", "y = Abs (s)") == "Slice Slice Concat Abs");
  CHECK(scattered({-1, 1, -1, 2}, {1, 2, 2}, "1,2", "y = Abs (s)") == "Slice Slice Slice Concat Slice Concat Abs");
  CHECK(scattered({0, 2, 0, 1}, {1, 2, 2}, "1,2", "y = Abs (s)") == "ScatterND Abs");
  CHECK(scattered({0, 3, 1, 0}, {1, 2, 2}, "1,2", "y = Abs (s)") == "ScatterND Abs");
  CHECK(fused("(float[3,4] x, float[1,4] u) => (float y) { s = ScatterND (x, at, u) g = Gather (s, {=1}) y = Abs (g) }",
              {{"at", int_tensor({1}, {1, 1})}}) == "Squeeze Abs");
}

TEST_CASE("a Slice reads the operands of a Concat, unless it cuts into two of them") {
  const auto sliced = [](int start, int end) {
    return fused(
        fmt::format("(float[2] a, float[3] b, float[1] c) => (float y) {{ j = Concat <axis = 0> (a, b, c) "
                    "s = Slice (j, {{{}}}, {{{}}}) y = Abs (s) }}",
                    start, end));
  };
  CHECK(sliced(2, 5) == "Abs");
  CHECK(sliced(3, 5) == "Slice Abs");
  CHECK(sliced(-4, 9) == "Concat Abs");
  CHECK(sliced(1, 5) == "Concat Slice Abs");
}

TEST_CASE("a channel shuffle needs no Transpose") {
  const std::string text =
      "(float[2,{},3,5] a, float[2,1,3,5] b) => (float y) {{ j = Concat <axis = 1> (a, b) "
      "y = Transpose <perm = [0, 2, 1, 3]> (j) }}";
  CHECK(fused(fmt::format(fmt::runtime(text), 1)).ends_with("Concat"));
  CHECK(fused(fmt::format(fmt::runtime(text), 2)) == "Concat Transpose");
}

TEST_CASE("neighbours that were gathered into channels become the taps of the Conv") {
  const auto unfolded = [](const Ints& indices, const std::string& attributes) {
    return fused(
        fmt::format(R"((float[2,4,1,3] x) => (float y) {{ p = Pad (x, {{0, 0, 0, 1, 0, 0, 0, 1}})
      f = Gather <axis = 2> (p, frame) g = Gather <axis = 4> (f, at) r = Reshape (g, {{2, 8, 1, 3}})
      y = Conv <group = 2{}> (r, K) }})",
                    attributes),
        {{"frame", int_tensor({0}, {1, 1})}, {"at", int_tensor(indices, {2, 3})}, {"K", normal({6, 4, 1, 1})}});
  };
  CHECK(unfolded({0, 1, 2, 2, 3, 4}, "") == "Conv");
  CHECK(unfolded({0, 1, 2, 4, 3, 2}, "").ends_with("Gather Reshape Conv"));
  CHECK(unfolded({0, 1, 2, 2, 3, 4}, ", pads = [0, 1, 0, 0]").ends_with("Gather Reshape Conv"));
}

TEST_CASE("for ONNX Runtime, a ConvTranspose computes only what is kept, and is a Conv at stride 1") {
  const auto transposed = [](int stride, int padding) {
    return sped_up(fmt::format(R"((float[1,4,5] x) => (float y) {{ p = Pad (x, {{0, 0, {}, 0, 0, 0}})
      c = ConvTranspose <group = 2, strides = [{}], pads = [1, 0]> (p, K) y = Slice (c, {{2}}, {{-1}}, {{2}}) }})",
                               padding, stride),
                   {{"K", normal({4, 3, 3})}});
  };
  CHECK(transposed(1, 1) == "Conv");
  CHECK(transposed(2, 1) == "ConvTranspose");
  CHECK(transposed(2, 2) == "Pad ConvTranspose");
}

TEST_CASE("for ONNX Runtime, a large Conv over a few places is a product") {
  for (int number = 0; number < cases(25); ++number) {
    const int64_t taps = between(3, 6);
    const std::string text =
        fmt::format("(float[1,96,{}] x) => (float y) {{ y = Conv <pads = [{}, {}], strides = [{}]> (x, K, b) }}",
                    between(taps - 2, taps + 1), between(1, 2), between(1, 2), between(1, 4));
    CHECK_SAYS(sped_up(text, {{"K", normal({96, 96, taps}, 0.05)}, {"b", normal({96})}}), "MatMul");
  }
  CHECK(sped_up("(float[1,96,40] x) => (float y) { y = Conv (x, K) }", {{"K", normal({96, 96, 1}, 0.05)}}) == "Conv");
}

TEST_CASE("for ONNX Runtime, stretches of the last axis are sliced and not gathered") {
  Ints places = first_numbers(80);
  const std::string text = "(float[N,80] x) => (float y) { y = Gather <axis = 1> (x, at) }";
  CHECK(sped_up(text, {{"at", int_tensor(places, {2, 40})}}) == "Unsqueeze Slice Slice Concat");
  std::swap(places[3], places[4]);
  CHECK(sped_up(text, {{"at", int_tensor(places, {2, 40})}}) == "Gather");
}

TEST_CASE("for ONNX Runtime, the groups of a small layer become one layer") {
  const auto layers_left = [](const std::string& op, const std::string& second_input, const Options& options) {
    NamedTensors constants = weights(op, 3, 4);
    for (const auto& [name, tensor] : weights(op, 3, 4)) constants.emplace(name + "2", tensor);
    const ModelProto model =
        short_model(fmt::format(R"((float[T,N,6] x, float[T,N,3] z, float[1,N,4] h) => (float y, float last) {{
      a = Slice (x, {{0}}, {{3}}, {{2}}) b = Slice (x, {{3}}, {{6}}, {{2}}) g = Neg (h)
      q, last = {0} <hidden_size = 4> ({1}, W2, R2, B2, _, g) p = {0} <hidden_size = 4> (a, W, R, B, _, h)
      y = Concat <axis = 3> (p, q) }})",
                                op, second_input),
                    constants);
    NamedTensors feeds = random_feeds(model);
    std::vector<double> x = to_reals(feeds.at("x"));
    x[1] = -std::numeric_limits<double>::infinity();
    feeds.at("x") = real_tensor(Type::float32, x, {3, 3, 6});
    return count(agreeing(model, feeds, options).model, op);
  };
  for (const std::string op : {"GRU", "LSTM"}) {
    CHECK(layers_left(op, "b", {.target = "onnxruntime"}) == 1);
    CHECK(layers_left(op, "z", {.target = "onnxruntime"}) == 2);
    CHECK(layers_left(op, "b", {.keep = {op}, .target = "onnxruntime"}) == 2);
  }
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
