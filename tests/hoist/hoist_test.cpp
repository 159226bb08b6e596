// What leaves a loop, and what must stay in it.

#include <algorithm>

#include "onnx_rewrite/analysis/schema.hpp"
#include "tests/support/calls.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

Options fastest() { return {.target = "onnxruntime"}; }

NamedTensors small_weights(const std::string& layer = "GRU") {
  return weights(layer, 3, 4,
                 {{"K", normal({3, 3, 3})}, {"U", normal({3, 4})}, {"V", normal({4, 4})}, {"half", normal({})}});
}

/// Checks the result with and without a target, and returns how many of the model's nodes stay in a loop.
int64_t left_in_loops(const std::string& text, const NamedTensors& constants = small_weights()) {
  INFO(text);
  const ModelProto model = short_model(text, constants);
  check_calls(model);
  return required(check_calls(model, fastest()).report.sequence).nodes_in_loops;
}

TEST_CASE("only the cycle of a cell stays in the loop") {
  CHECK(left_in_loops(R"((float[1,3] x, float[1,4] h) => (float y, float h_next) { a = MatMul (x, U) b = MatMul (h, V)
    s = Add (a, b) h_next = Softsign (s) d = Sub (h_next, h) y = Softmax (d) })") == 3);
}

TEST_CASE("cycles that do not join get a loop each, and each may become a layer") {
  const ModelProto model =
      short_model(R"((float[1,4] x, float[2,1,4] h) => (float y, float h_next) {
    g = Gather (h, {=0}) a = MatMul (g, V) b = MatMul (x, P) s = Add (a, b) p = Tanh (s)
    k = Gather (h, {=1}) c = MatMul (k, Q) d = MatMul (p, S) t = Add (c, d) y = Tanh (t)
    both = Concat <axis = 0> (p, y) h_next = Unsqueeze (both, {1}) })",
                  {{"V", normal({4, 4})}, {"P", normal({4, 4})}, {"Q", normal({4, 4})}, {"S", normal({4, 4})}});
  CHECK(count(check_calls(model).model, "Scan") == 2);
  CHECK(count(check_calls(model, {.to = Form::native}).model, "RNN") == 2);
}

TEST_CASE("a delay line and its kernel are one convolution along time") {
  const std::string head = "(float[1,3,2] x, float[1,3,4] line) => (float y, float line_next) { ";
  const std::string line = head + "w = Concat <axis = 2> (line, x) line_next = Slice (w, {2}, {9}, {2}) ";
  for (const char* reader :
       {"y = Conv <dilations = [2]> (w, K)", "y = Conv <strides = [2], dilations = [2]> (w, K)",
        "r = Tanh (w) y = Conv <dilations = [2]> (r, K)", "y = MaxPool <kernel_shape = [5]> (w)",
        "y = ConvTranspose <pads = [4, 4], dilations = [2]> (w, K)",
        "all = ConvTranspose <strides = [2]> (w, K) y = Slice (all, {4}, {8}, {2})", "y = Slice (w, {1}, {3}, {2})"}) {
    INFO(reader);
    const Converted result = check_calls(short_model(line + reader + " }", small_weights()), fastest());
    CHECK(count(result.model, "Scan") + count(result.model, "Range") == 0);
  }
  // These need each call's own window.
  for (const char* reader :
       {"y = Conv <pads = [1, 1]> (w, K)", "y = Conv <strides = [3]> (w, K)", "y = Softmax (w)",
        "y = ConvTranspose (w, K)", "y = AveragePool <kernel_shape = [3], strides = [2], ceil_mode = 1> (w)",
        "n = Concat <axis = 2> (x, line) y = Mul (w, n)"}) {
    CHECK(left_in_loops(line + reader + " }") == 0);
  }
  CHECK(left_in_loops(
            head +
            "rest = Slice (line, {2}, {4}, {2}) line_next = Concat <axis = 2> (rest, x) y = Conv (line_next, K) }") ==
        0);
}

TEST_CASE("what only looks like a delay line stays in a loop") {
  const std::string head = "(float[1,3,1] x, float[1,3,3] line) => (float y, float line_next) { ";
  CHECK(left_in_loops(head +
                      "w = Concat <axis = 2> (x, line) y = Conv (w, K) line_next = Slice (w, {0}, {3}, {2}) }") == 2);
  CHECK(left_in_loops(
            head + "w = Concat <axis = 2> (line, x) y = Conv (w, K) line_next = Gather <axis = 2> (w, {0, 2, 3}) }") ==
        2);
  CHECK(left_in_loops(head + R"(c = Conv (line, K) s = Add (x, c) y = Tanh (s) w = Concat <axis = 2> (line, y)
    line_next = Slice (w, {1}, {4}, {2}) })") == 5);
}

TEST_CASE("a layer that goes on from its own last state runs once") {
  const std::string gru = "GRU <hidden_size = 4> (x, W, R, B, _, h) ";
  for (const char* sizes : {"float[1,2,3] x, float[1,2,4] h", "float[3,N,3] x, float[1,N,4] h"}) {
    const std::string head = fmt::format("({}) => (float y, float h_next) {{ ", sizes);
    CHECK(left_in_loops(head + "y, h_next = " + gru + "}") == 0);
    CHECK(left_in_loops(head + "all, h_next = " + gru + "y = Sub (h_next, h) }") == 0);
    CHECK(left_in_loops(head + "y, last = " + gru + "h_next = Mul (last, half) }") == 2);
    CHECK(left_in_loops(head + "y, h_next = GRU <hidden_size = 4, direction = \"reverse\"> (x, W, R, B, _, h) }") == 1);
  }
  CHECK(left_in_loops("(float[1,2,3] x, float[1,2,4] h) => (float h_next) { y = " + gru +
                      "h_next = Squeeze (y, {1}) }") == 0);
}

TEST_CASE("an LSTM stays in a loop unless both its states go on, and nothing needs the cell state of each call") {
  const std::string head =
      "(float[2,1,3] x, float[1,1,4] h, float[1,1,4] c) => (float y, float h_next, float c_next) { ";
  const std::string lstm = " = LSTM <hidden_size = 4> (x, W, R, B, _, h, c) ";
  const NamedTensors constants = small_weights("LSTM");
  CHECK(left_in_loops(head + "y, h_next, c_next" + lstm + "}", constants) == 0);
  CHECK(left_in_loops(head + "y, c_next, h_next" + lstm + "}", constants) == 1);
  CHECK(left_in_loops(head + "all, h_next, c_next" + lstm + "y = Neg (c_next) }", constants) == 1);
  CHECK(left_in_loops(head + "y, h_next, c_next = LSTM <hidden_size = 4> (x, W, R, B, _, h) }", constants) == 1);
}

TEST_CASE("a Scan that goes on from its own last state runs once") {
  const ModelProto model = short_model(R"((float[2,4] x, float[4] h) => (float y, float h_next) {
    h_next, all = Scan (h, x) <num_scan_inputs = 1, body = b (float[4] s, float[4] e) => (float[4] t, float[4] o) {
      m = Mul (s, e) t = Cos (m) o = Neg (m) }> y = Mul (all, h_next) })");
  const Converted result = check_calls(model);
  CHECK(required(result.report.sequence).nodes_in_loops == 0);
  CHECK(count(result.model, "Scan") == 1);
}

TEST_CASE("a packed state keeps the parts that no piece covers") {
  const std::string head =
      "(float[1,1,3] x, float[3,1,4] s) => (float y, float s_next) { h = Slice (s, {1}, {2}) "
      "y, last = GRU <hidden_size = 4> (x, W, R, B, _, h) a = Slice (s, {0}, {1}) b = Slice (s, {2}, {3}) ";
  CHECK(left_in_loops(head + "s_next = Concat <axis = 0> (a, last, b) }") == 0);
  for (const char* others : {"b, last, a", "last, last, b", "a, last, h", "last, a, b"}) {
    CHECK(left_in_loops(fmt::format("{}s_next = Concat <axis = 0> ({}) }}", head, others)) < 6);
  }
}

TEST_CASE("a node with no rule for many calls stays in a loop, with those whose shapes depend on its values") {
  CHECK(left_in_loops(R"((float[4] x, float[1] s) => (float y, float s_next) { r = Relu (x) z = NonZero (r)
    f = Cast <to = 1> (z) t = ReduceSum (f, {1}) u = Squeeze (t, {0}) y = Add (u, s) s_next = Neg (u) })") == 3);
  CHECK(left_in_loops(R"((float[4] x, bool flag, float[4] s) => (float y, float s_next) { s_next = Abs (x)
    p = If (flag) <then_branch = t () => (float[4] a) { a = Neg (s) }, else_branch = e () => (float[4] b) { b = Sin (x) }>
    y = Exp (p) })") == 3);
}

TEST_CASE("stored data is not broadcast to an operand that differs from call to call") {
  const NamedTensors stored{{"c", normal({1, 4})}, {"V", normal({4, 4})}};
  const std::string head = "(float[1,4] x, float[1,4] s) => (float y, float s_next) { s_next = ";
  for (const char* node : {"PRelu (c, x)", "LayerNormalization (c, x)", "Gemm (c, V, x)"}) {
    left_in_loops(head + node + " y = Sub (s_next, s) }", stored);
  }
}

TEST_CASE("a value of an uncertain shape stays in a Loop with its readers") {
  for (const char* nodes :
       {"q = Squeeze (x) y = Tanh (q)", "y = MaxPool <kernel_shape = [1], strides = [2], ceil_mode = 1> (x)"}) {
    const std::string text = "(float[N,1,8] x) => (float y) { " + std::string(nodes) + " }";
    check_calls(short_model(text));
    check_calls(short_model(text), fastest());
  }
}

TEST_CASE("a Pad that names its axes leaves the loop") {
  if (newest_opset() < 18) return;
  check_calls(short_model("(float[3,1] x) => (float y) { t = Tanh (x) y = Pad (t, {1, 2}, _, {0}) }", {}, 18));
}

TEST_CASE("a model with an invalid node stays in its loop") {
  const ModelProto model = model_of("g (float[2,6] x) => (float[12] y) { y = Reshape (x) }");
  CHECK(required(unchecked(model, {.sequence = true}).report.sequence).nodes_in_loops == 1);
}

TEST_CASE("each call draws its own random numbers") {
  const ModelProto model =
      short_model("(float[4] x) => (float y) { n = RandomNormal <shape = [4]> () y = Add (x, n) }");
  const Converted result = checked(model, {.sequence = true});
  CHECK(op_types(graph_attribute(first(result.model, "Scan"), "body")) == "RandomNormal");
}

/// A stack of random blocks, whose states are packed into one flat tensor in a random order.
class PackedStack {
 public:
  ModelProto model() {
    for (int64_t left = between(1, 4); left > 0; --left) (this->*one_of(blocks_))();
    std::shuffle(pieces_.begin(), pieces_.end(), generator());
    std::string reads;
    std::vector<std::string> written;
    int64_t size = 0;
    for (const auto& [name, shape] : pieces_) {
      const int64_t start = std::exchange(size, size + required(element_count(shape)));
      reads += fmt::format("{0}f = Slice (s, {{{1}}}, {{{2}}}) {0} = Reshape ({0}f, {{{3}}}) ", name, start, size,
                           fmt::join(shape, ","));
      nodes_ += fmt::format("{0}w = Reshape ({0}n, {{-1}}) ", name);
      written.push_back(name + "w");
    }
    return short_model(fmt::format("(float[1,4,{}] x0, float[{}] s) => (float y, float s_next) {{ {} {} y = Neg (x{}) "
                                   "s_next = Concat <axis = 0> ({}) }}",
                                   steps_, size, reads, nodes_, pieces_.size(), fmt::join(written, ", ")),
                       constants_);
  }

  int64_t cycles = 0;

 private:
  /// In the text, "@" is the block's number, and "%" the one before it.
  void add(const Shape& state, const std::string& text, const NamedTensors& constants = {}) {
    const std::string number = std::to_string(pieces_.size() + 1);
    for (const char letter : text) {
      if (letter == '%') nodes_ += std::to_string(pieces_.size());
      if (letter != '%') nodes_ += letter == '@' ? number : std::string(1, letter);
    }
    for (const auto& [name, tensor] : constants) constants_.emplace(name + number, tensor);
    pieces_.emplace_back("p" + number, state);
  }

  void convolution() {
    const int64_t taps = between(2, 3);
    const int64_t dilation = between(1, 3);
    const auto groups = one_of<int64_t>({1, 2, 4});
    const int64_t kept = (taps - 1) * dilation;
    add({1, 4, kept},
        fmt::format("w@ = Concat <axis = 2> (p@, x%) p@n = Slice (w@, {{-{}}}, {{99}}, {{2}}) "
                    "x@ = Conv <dilations = [{}], group = {}> (w@, K@) ",
                    kept, dilation, groups),
        {{"K", normal({4, 4 / groups, taps})}});
  }

  void layer() {
    add({1, 1, 4},
        "t@ = Transpose <perm = [2, 0, 1]> (x%) y@, p@n = GRU <hidden_size = 4> (t@, W@, R@, B@, _, p@) "
        "q@ = Squeeze (y@, {1}) x@ = Transpose <perm = [1, 2, 0]> (q@) ",
        weights("GRU", 4, 4));
  }

  void difference() { add({1, 4, steps_}, "x@ = Sub (x%, p@) p@n = Sin (x%) "); }

  void running_mean() {
    ++cycles;
    add({1, 4, 1}, "m@ = ReduceMean <axes = [2]> (x%) p@n = Mean (p@, m@) x@ = Sub (x%, p@n) ");
  }

  std::vector<void (PackedStack::*)()> blocks_{&PackedStack::convolution, &PackedStack::layer, &PackedStack::difference,
                                               &PackedStack::running_mean};
  int64_t steps_ = between(1, 3);
  std::vector<std::pair<std::string, Shape>> pieces_;
  std::string nodes_;
  NamedTensors constants_;
};

TEST_CASE("random stacks with a packed state keep only their true cycles in loops") {
  for (int number = 0; number < cases(30); ++number) {
    CAPTURE(number);
    PackedStack stack;
    const ModelProto model = stack.model();
    CHECK(required(check_calls(model, chance(0.5) ? fastest() : Options()).report.sequence).nodes_in_loops ==
          stack.cycles);
  }
}

ModelProto scan_with_a_head(const std::string& attributes, const std::string& sum = "Add (a, s)") {
  return short_model(fmt::format(R"((float[T,2,3] X, float[2,4] H) => (float last, float Y) {{
    last, Y = Scan (H, X) <num_scan_inputs = 1{}, body = b (float[2,4] s, float[2,3] x) => (float[2,4] t, float[2,4] y) {{
      r = Abs (x) a = MatMul (r, U) m = {} t = Sin (m) p = Mul (s, t) y = Softmax (p) }}> }})",
                                 attributes, sum),
                     small_weights());
}

TEST_CASE("for ONNX Runtime, work leaves a Scan that the model has") {
  const NamedTensors feeds{{"X", normal({7, 2, 3})}, {"H", normal({2, 4})}};
  for (const char* attributes : {"", ", scan_input_directions = [1], scan_output_axes = [1]"}) {
    const ModelProto result = agreeing(scan_with_a_head(attributes), feeds, fastest()).model;
    CHECK(op_types(graph_attribute(first(result, "Scan"), "body")) == "Add Sin Identity Identity");
  }
  const Converted no_cycle = agreeing(scan_with_a_head("", "Neg (a)"), feeds, fastest());
  CHECK(count(no_cycle.model, "Scan") == 0);
  CHECK(no_cycle.report.nodes.at(0).outcome == Outcome::removed);
  CHECK(count(graph_attribute(first(agreeing(scan_with_a_head(""), feeds).model, "Scan"), "body"), "Softmax") == 1);
}

TEST_CASE("large values stay in a Scan that the model has, since all steps of them would fill the memory") {
  const ModelProto model = short_model(R"((float[T,300] X) => (float Y) {
    Y = Scan (X) <num_scan_inputs = 1, body = b (float[300] x) => (float[300] y) {
      c = Unsqueeze (x, {1}) all = Sub (c, x) y = ReduceMax <axes = [0], keepdims = 0> (all) }> })");
  CHECK(count(checked(model, fastest()).model, "Scan") == 1);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
