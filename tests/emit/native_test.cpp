// Which Scans and Loops become RNN, GRU and LSTM nodes, and which must not.

#include <algorithm>
#include <cmath>

#include "tests/support/recurrence.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

const Options kNative{.to = Form::native};

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  REQUIRE(text.find(from) != std::string::npos);
  return text.replace(text.find(from), from.size(), to);
}

std::string any_sums() {
  return one_of<std::string>({"p = MatMul (x, W) q = MatMul (h, R) pq = Add (p, q) sums = Add (pq, B) ",
                              "p = Gemm <transB = 1> (x, Wt, B) sums = Gemm <transB = 1> (h, Rt, p) ",
                              "p = Gemm <alpha = 0.5, beta = 2.0> (x, W, B) q = Gemm (h, R, B2) sums = Sub (p, q) ",
                              "xh = Concat <axis = -1> (x, h) p = MatMul (xh, WR) sums = Sum (B, p, one) ",
                              "ht = Transpose (h) qt = MatMul (Rt, ht) q = Transpose (qt) sums = Gemm (x, W, q) "});
}

/// In any order.
std::string any_cuts(const std::string& whole, std::vector<std::string> parts) {
  std::ranges::shuffle(parts, generator());
  if (chance(0.5)) return fmt::format("{} = Split <axis = -1> ({}) ", fmt::join(parts, ", "), whole);
  std::string slices;
  for (size_t at = 0; at < parts.size(); ++at) {
    slices += fmt::format("{} = Slice ({}, at{}, at{}, columns) ", parts[at], whole, at, at + 1);
  }
  return slices;
}

const std::string kLstmSums =
    "p = MatMul (x, W) q = Gemm (h, R, B) sums = Add (p, q) ai, af, ag, ao = Split <axis = 1> (sums) ";
const std::string kLstmGates = R"(i = Sigmoid (ai) f = Sigmoid (af) g = Tanh (ag) kept = Mul (f, c) added = Mul (g, i)
  c2 = Add (kept, added) o = Sigmoid (ao) squashed = Tanh (c2) h2 = Mul (o, squashed) )";
const std::string kRnn = "p = MatMul (x, W) sums = Gemm (h, R, p) fresh = Tanh (sums) ";

Recurrent lstm(const std::string& step) {
  return {.step = step, .gates = 4, .states = {"h", "c"}, .is_loop = chance(0.5)};
}

Converted check_becomes(const std::string& op, const Recurrent& cell) {
  INFO(cell.step);
  Converted result = agreeing(cell.model(), cell.feeds(), kNative);
  INFO(result.report.nodes.back().reason);
  CHECK(result.report.nodes.back().outcome == Outcome::native);
  CHECK(result.report.nodes.back().native_op == op);
  CHECK(count(result.model, op) == 1);
  CHECK(count(result.model, "Scan") + count(result.model, "Loop") == 0);
  return result;
}

void check_stays(const Recurrent& cell, const std::string& reason) {
  INFO(cell.step);
  const Converted result = agreeing(cell.model(), cell.feeds(), kNative);
  CHECK(count(result.model, "Scan") == 1);
  CHECK_SAYS(result.report.nodes[0].reason, reason);
  CHECK_SAYS(result.warnings(), "--to native found nothing");
}

TEST_CASE("an LSTM is recognized in any order of gates, and any spelling of its sums") {
  const std::vector<std::pair<std::string, std::string>> variants = {
      {"h2 =", "h2 ="},
      {"f = Sigmoid (af)", "rest = Sigmoid (af) f = Sub (one, rest)"},
      {"f = Sigmoid (af)", "f = Sub (one, i)"},
      {"g = Tanh (ag)", "g = Elu <alpha = 0.7> (ag)"},
      {"i = Sigmoid (ai)", "seen = Mul (c, P) both = Add (seen, ai) i = Sigmoid (both)"},
      {"o = Sigmoid (ao)", "seen = Mul (P, c2) both = Sub (ao, seen) o = Sigmoid (both)"},
      {"o = Sigmoid (ao)", "both = Add (ao, c2) o = Sigmoid (both)"}};
  for (int trial = 0; trial < 42; ++trial) {
    const auto& [from, to] = variants[trial % variants.size()];
    check_becomes("LSTM",
                  lstm(any_sums() + any_cuts("sums", {"ai", "af", "ag", "ao"}) + replaced(kLstmGates, from, to)));
  }
}

TEST_CASE("a GRU is recognized with either reset, and any spelling of its blend") {
  for (int trial = 0; trial < 30; ++trial) {
    const bool resets_product = chance(0.5);
    const auto gate = one_of<std::string>({"Sigmoid", "HardSigmoid"});
    const std::string step = fmt::format(
        "xs3 = Gemm (x, W, B) hs3 = Gemm (h, R, B2) {0} hz, hr, hn = Split <axis = 1> (hs3) az = Add (xz, hz) "
        "ar = Add (hr, xr) z = {1} (az) r = {1} (ar) {2} an = Add (xn, reset) n = Tanh (an) {3}",
        any_cuts("xs3", {"xz", "xr", "xn"}), gate,
        resets_product ? "reset = Mul (hn, r)"
                       : "rh = Mul (r, h) Rn = Slice (R, at2, at3, columns) reset = MatMul (rh, Rn)",
        one_of<std::string>({"rest = Sub (one, z) p = Mul (z, h) q = Mul (rest, n) h2 = Add (p, q)",
                             "gap = Sub (h, n) p = Mul (gap, z) h2 = Add (p, n)",
                             "gap = Sub (n, h) p = Mul (z, gap) h2 = Add (h, p)"}));
    const Converted result = check_becomes("GRU", {.step = step, .gates = 3, .is_loop = chance(0.5)});
    CHECK(int_attribute(first(result.model, "GRU"), "linear_before_reset", 0) == (resets_product ? 1 : 0));
  }
}

TEST_CASE("a hard sigmoid that is spelled as a Clip is one") {
  std::string gates =
      "low = Constant <value_float = 0.0> () six = Constant <value_float = 6.0> () "
      "three = Constant <value_float = 3.0> () " +
      kLstmGates;
  for (const char* gate : {"i", "f", "o"}) {
    gates = replaced(gates, fmt::format("{0} = Sigmoid (a{0})", gate),
                     fmt::format("{0}3 = Add (a{0}, three) {0}6 = Clip ({0}3, low, six) {0} = Div ({0}6, six)", gate));
  }
  check_becomes("LSTM", lstm(kLstmSums + gates));
}

TEST_CASE("so is one that is spelled with Min and Max, or with a product by a sixth") {
  const std::string numbers = R"(low = Constant <value_float = 0.0> () six = Constant <value_float = 6.0> ()
    sixth = Constant <value_float = 0.16666667> () p = MatMul (x, W) s = Gemm (h, R, p) )";
  for (const char* clip : {"under = Min (s, one) h2 = Max (under, low)", "over = Max (s, low) h2 = Min (over, one)",
                           "cut = Clip (s, low, six) h2 = Mul (cut, sixth)"}) {
    check_becomes("RNN", {.step = numbers + clip});
  }
  check_stays({.step = numbers + "under = Min (s, low) h2 = Max (under, one)"}, "Max");
}

TEST_CASE("what a step does to its input alone goes before the layer") {
  for (const char* input :
       {"x2 = Relu (x)", "x2 = Add (x, x)", "positive = Less (x, one) x2 = Cast <to = 1> (positive)"}) {
    check_becomes("RNN", {.step = std::string(input) + " p = MatMul (x2, W) s = Gemm (h, R, p) h2 = Tanh (s)",
                          .is_loop = chance(0.5)});
  }
}

TEST_CASE("a Loop around one step of an LSTM node is that LSTM") {
  const Converted result =
      check_becomes("LSTM", lstm(R"(x3 = Unsqueeze (x, at0) h3 = Unsqueeze (h, at0) c3 = Unsqueeze (c, at0)
    W3 = Unsqueeze (Wt, at0) R3 = Unsqueeze (Rt, at0) _, h4, c4 = LSTM <hidden_size = 4> (x3, W3, R3, _, _, h3, c3)
    h2 = Squeeze (h4, at0) c2 = Squeeze (c4, at0))"));
  CHECK(result.report.nodes[0].outcome == Outcome::removed);
  CHECK_SAYS(result.report.nodes[0].reason, "does its work");
}

TEST_CASE("a Loop of no steps keeps its states as a layer") {
  for (Recurrent cell : {lstm(kLstmSums + kLstmGates), Recurrent{.step = kRnn + "h2 = Identity (fresh)"}}) {
    cell.is_loop = true;
    NamedTensors feeds = cell.feeds();
    feeds.insert_or_assign("X", normal({0, 3, 3}));
    const Converted result = checked(cell.model(), kNative);
    CHECK(result.warnings().empty());
    if (has_runtime()) check_close(run(result.model, feeds), {{"last_h", feeds.at("h0")}});
  }
}

TEST_CASE("a layer that a target gets for a Loop passes NaN on, and fails on an empty input without a crash") {
  if (!has_runtime()) return;
  for (const char* op : {"GRU", "LSTM"}) {
    const ModelProto loop = checked(plain_layer(op), {.to = Form::loop}).model;
    const ModelProto layer = checked(loop, {.target = "onnxruntime"}).model;
    REQUIRE(count(layer, op) == 1);
    std::vector<double> values = to_reals(normal({5, 2, 3}));
    values[(2 * 2 * 3) + 1] = NAN;  // In the third step of the first row.
    const NamedTensors feeds{{"X", real_tensor(Type::float32, values, {5, 2, 3})}};
    const std::vector<double> wanted = to_reals(run(loop, feeds).at("Y"));
    CHECK(std::ranges::count_if(wanted, [](double each) { return std::isnan(each); }) == 3 * 4);
    CHECK(std::ranges::equal(to_reals(run(layer, feeds).at("Y")), wanted, [](double got, double each) {
      return std::isnan(each) ? std::isnan(got) : std::abs(got - each) < 1e-5;
    }));
    CHECK_THROWS_AS(run(layer, {{"X", normal({5, 0, 3})}}), InputError);
  }
  const ModelProto loop = checked(plain_layer("GRU"), {.to = Form::loop}).model;
  CHECK_THROWS_AS(run(checked(loop, {.target = "onnxruntime"}).model, {{"X", normal({0, 2, 3})}}), InputError);
  CHECK_SAYS(checked(loop, kNative).warnings(), "on an empty sequence");
}

TEST_CASE("a target whose layers drop NaN gets none whose state can overflow") {
  const ModelProto layer = model_of(R"(g (float[3,1,3] X) => (float[3,1,1,4] Y) {
    Y = RNN <hidden_size = 4, activations = ["Relu"]> (X, W, R, B) })",
                                    weights("RNN", 3, 4));
  const ModelProto loop = checked(layer, {.to = Form::loop}).model;
  CHECK(count(checked(loop, kNative).model, "RNN") == 1);
  const Converted result = checked(loop, {.target = "onnxruntime"});
  CHECK(count(result.model, "RNN") == 0);
  CHECK_SAYS(result.report.nodes.at(0).reason, "its state can overflow");
}

TEST_CASE("opposite Scans become one node only if their inputs are the same") {
  const auto layers = [](const std::string& backward_shape) {
    const std::string body = R"(body = b (float[N,4] h, float[N,3] x) => (float[N,4] h2) {
      p = MatMul (x, W) s = Gemm (h, R, p) h2 = Tanh (s) }>)";
    const ModelProto model = model_of(fmt::format(R"(g (float[5,1,3] X) => (float[A,4] ahead, float[C,4] back) {{
          xf = Expand (X, two) xb = Expand (X, {0}) ahead = Scan (start_two, xf) <num_scan_inputs = 1, {1}
          back = Scan (start_{0}, xb) <num_scan_inputs = 1, scan_input_directions = [1], {1} }})",
                                                  backward_shape, body),
                                      {{"W", normal({3, 4})},
                                       {"R", normal({4, 4})},
                                       {"two", int_list({5, 2, 3})},
                                       {"three", int_list({5, 3, 3})},
                                       {"start_two", normal({2, 4}, 0.1)},
                                       {"start_three", normal({3, 4}, 0.1)}});
    return count(agreeing(model, {{"X", normal({5, 1, 3})}}, kNative).model, "RNN");
  };
  CHECK(layers("two") == 1);
  CHECK(layers("three") == 2);
}

TEST_CASE("what only resembles an LSTM stays a Scan, with the reason") {
  const auto with = [](const std::string& from, const std::string& to) {
    return lstm(replaced(kLstmSums + kLstmGates, from, to));
  };
  check_becomes("LSTM", with("h2 =", "h2 ="));
  for (const auto& [from, to] : std::vector<std::pair<std::string, std::string>>{
           {"f = Sigmoid (af)", "f = HardSigmoid (af)"},
           {"Tanh (c2)", "Tanh (c)"},
           {"Add (kept, added)", "Sub (added, kept)"},
           {"Mul (f, c)", "Mul (f, h)"},
           {"Gemm (h, R, B)", "Gemm (c, R, B)"},
           {"o = Sigmoid (ao)", "seen = Mul (P, c) both = Add (ao, seen) o = Sigmoid (both)"},
           {"g = Tanh (ag)", "seen = Mul (P, c) both = Add (ag, seen) g = Tanh (both)"},
           {"g = Tanh (ag)", "low = Neg (one) cut = Clip (ag, low, one) g = Tanh (cut)"},
           {"g = Tanh (ag)", "both = Add (ag, h0) g = Tanh (both)"},
           {"h2 = Mul (o, squashed)", "fresh = Mul (o, squashed) h2 = Add (fresh, h)"}}) {
    check_stays(with(from, to), "");
  }
  check_stays(with("g = Tanh (ag)", "g = Softmax <axis = 0> (ag)"), "Softmax");
  check_stays(with("g = Tanh (ag)", "half = Cast <to = 10> (ag) full = Cast <to = 1> (half) g = Tanh (full)"), "Cast");
  check_stays(
      with("g = Tanh (ag)",
           "big = Constant <value_float = 8388608.0> () up = Add (ag, big) whole = Sub (up, big) g = Tanh (whole)"),
      "Sub");
  check_stays(with("g = Tanh (ag)", "g = Softplus (ag)"), "Softplus");
  for (const char* output : {"c2", "h", "o"}) {
    Recurrent cell = with("h2 =", "h2 =");
    cell.output = output;
    check_stays(cell, "is not the h of each step");
  }
}

TEST_CASE("no weights are made up for a gate that lacks them") {
  check_stays({.step = "s = Gemm (h, R, B) h2 = Tanh (s)"}, "both the input and the state");
  check_stays({.step = "first = Slice (x, at0, columns, columns) sums = Gemm (h, R, first) h2 = Tanh (sums)"},
              "no product with weights");
}

TEST_CASE("a Loop between two reversals is a reverse layer, and the reversals go") {
  Recurrent cell = lstm(kLstmSums + kLstmGates);
  cell.is_reversed = true;
  const Converted result = check_becomes("LSTM", cell);
  CHECK(string_attribute(first(result.model, "LSTM"), "direction", "") == "reverse");
  CHECK(count(result.model, "Slice") == 0);
}

const std::string kPrefix = R"(unit = Constant <value_int = 1> () others = Constant <value_ints = [1, 2]> ()
  numbers = Range (zero, length, unit) times = Unsqueeze (numbers, others) ends = Unsqueeze (lengths, columns) )";

TEST_CASE("a mask that is proved a prefix becomes sequence_lens") {
  const std::string blend = R"(on = Cast <to = 1> (m) not_m = Not (m) off = Cast <to = 1> (not_m) a = Mul (on, fresh)
    b = Mul (off, h) h2 = Add (a, b) d = Mul (shown, off) shown2 = Add (d, a) zeroed = Mul (h2, on))";
  for (int trial = 0; trial < 24; ++trial) {
    Recurrent cell{.step = kRnn + "h2 = Where (m, fresh, h)", .is_loop = chance(0.5), .is_reversed = chance(0.5)};
    if (trial % 3 > 0) {
      cell.step = kRnn + blend;
      cell.states = {"h", "shown"};
      cell.output = trial % 3 == 1 ? "shown2" : "zeroed";
    }
    cell.mask = kPrefix + one_of<std::string>({"M = Less (times, ends)", "M = GreaterOrEqual (ends, times)"});
    CHECK(!input_of(first(check_becomes("RNN", cell).model, "RNN"), 4).empty());
  }
}

TEST_CASE("so does a mask of the padding, a constant one, and one that the step works out") {
  check_becomes("RNN",
                {.step = kRnn + "h2 = Where (m, h, fresh)", .mask = kPrefix + "M = GreaterOrEqual (times, ends)"});
  check_becomes("RNN", {.step = kRnn + "h2 = Where (m, fresh, h)",
                        .mask = kPrefix + "padding = Less (ends, times) M = Not (padding)"});
  check_becomes("RNN",
                {.step = kRnn + "goes = Greater (lengths, t) m2 = Unsqueeze (goes, columns) h2 = Where (m2, fresh, h)",
                 .is_loop = true,
                 .mask = kPrefix + "M = Less (times, ends)"});
  const ModelProto model = model_of(
      R"(g (float[3,2,3] X, float[2,4] h0) => (float[2,4] last) { wide = Expand (stored, sizes)
        last = Scan (h0, X, wide) <num_scan_inputs = 2, body = b (float[2,4] h, float[2,3] x, bool[2,4] m) => (float[2,4] h2) {
          p = MatMul (x, W) s = Gemm (h, R, p) fresh = Tanh (s) h2 = Where (m, fresh, h) }> })",
      {{"W", normal({3, 4})},
       {"R", normal({4, 4})},
       {"sizes", int_list({3, 2, 4})},
       {"stored", cast(int_tensor({1, 1, 1, 0, 0, 0}, {3, 2, 1}), Type::boolean)}});
  CHECK(count(agreeing(model, {{"X", normal({3, 2, 3})}, {"h0", normal({2, 4})}}, kNative).model, "RNN") == 1);
}

TEST_CASE("any other mask keeps the Scan") {
  for (const char* mask : {"M = Greater (times, ends)", "same = Equal (times, ends) M = Not (same)",
                           "first = Slice (X, at0, columns, back) M = Less (first, one)"}) {
    check_stays({.step = kRnn + "h2 = Where (m, fresh, h)", .mask = kPrefix + mask}, "its mask");
  }
  check_stays(
      {.step = kRnn + "h2 = Where (m, fresh, h)", .output = "fresh", .mask = kPrefix + "M = Less (times, ends)"},
      "has values for the steps that it masks");
}

TEST_CASE("a Loop that is bounded by another input's length still fails on two lengths") {
  const ModelProto model = model_of(
      R"(g (float[T,1,3] X, float[T] other) => (float[1,4] last) { shape = Shape (other) length = Gather (shape, zero)
        last = Loop (length, yes, h0) <body = b (int64 t, bool go, float[1,4] h) => (bool go2, float[1,4] h2) {
          go2 = Identity (go) x = Gather (X, t) p = MatMul (x, W) s = Gemm (h, R, p) h2 = Tanh (s) }> })",
      {{"W", normal({3, 4})},
       {"R", normal({4, 4})},
       {"h0", normal({1, 4})},
       {"zero", int64(0)},
       {"yes", scalar(Type::boolean, 1)}});
  for (const Options& options : {kNative, Options{.target = "onnxruntime"}}) {
    const Converted result = agreeing(model, {{"X", normal({5, 1, 3})}, {"other", normal({5})}}, options);
    CHECK(count(result.model, "RNN") == 1);
    if (has_runtime()) CHECK_THROWS(run(result.model, {{"X", normal({5, 1, 3})}, {"other", normal({3})}}));
  }
}

TEST_CASE("states of other ranks, other time axes and several inputs") {
  const auto check = [](const std::string& signature, const std::string& scan, const NamedTensors& feeds) {
    INFO(signature);
    const ModelProto model =
        model_of(fmt::format("g {} {{ last, Y = Scan {} h2 = Tanh (s) y = Identity (h2) }}> }}", signature, scan),
                 {{"W", normal({3, 4})}, {"V", normal({4, 3})}, {"R", normal({4, 4})}});
    CHECK(count(agreeing(model, feeds, kNative).model, "RNN") == 1);
  };
  const std::string sum = "p = MatMul (x, W) q = MatMul (h, R) s = Add (p, q)";
  check("(float[T,3] X, float[4] h0) => (float[4] last, float[T,4] Y)",
        "(h0, X) <num_scan_inputs = 1, body = b (float[4] h, float[3] x) => (float[4] h2, float[4] y) { "
        "p = MatMul (V, x) q = MatMul (R, h) s = Add (p, q)",
        {{"X", normal({5, 3})}, {"h0", normal({4})}});
  check("(float[T,N,1,3] X, float[N,1,4] h0) => (float[N,1,4] last, float[T,N,1,4] Y)",
        "(h0, X) <num_scan_inputs = 1, body = b (float[N,1,4] h, float[N,1,3] x) => (float[N,1,4] h2, float[N,1,4] y) "
        "{ " +
            sum,
        {{"X", normal({5, 2, 1, 3})}, {"h0", normal({2, 1, 4})}});
  check("(float[N,T,3] X, float[N,4] h0) => (float[N,4] last, float[N,4,T] Y)",
        "(h0, X) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1], scan_output_axes = [-1], "
        "body = b (float[N,4] h, float[N,3] x) => (float[N,4] h2, float[N,4] y) { " +
            sum,
        {{"X", normal({2, 5, 3})}, {"h0", normal({2, 4})}});
  check("(float[T,N,2] A, float[T,N,1] C, float[N,4] h0) => (float[N,4] last, float[T,N,4] Y)",
        "(h0, A, C) <num_scan_inputs = 2, scan_input_directions = [0, 1], body = b (float[N,4] h, float[N,2] a, "
        "float[N,1] c) "
        "=> (float[N,4] h2, float[N,4] y) { x = Concat <axis = 1> (c, a) " +
            sum,
        {{"A", normal({5, 2, 2})}, {"C", normal({5, 2, 1})}, {"h0", normal({2, 4})}});
}

TEST_CASE("a new layer is verified, streamed and kept like any other") {
  const Recurrent cell = lstm(kLstmSums + kLstmGates);
  const ModelProto model = cell.model();
  CHECK(count(checked(model, {.to = Form::native, .keep = {"Loop", "Scan"}}).model, "LSTM") == 0);
  CHECK_SAYS(checked(model, {.to = Form::native, .quantize = Quantize::int8}).warnings(), "leave out --quantize");
  if (!has_runtime()) return;
  CHECK(verified(model, kNative).layers.size() == 1);
  const ModelProto scan = checked(plain_layer("GRU")).model;
  const Options streams{.to = Form::native, .verify = true, .stream = {"T"}};
  CHECK(count(checked(scan, streams).model, "GRU") == 1);
}

TEST_CASE("the model's own layers are not joined when they move out of a Loop") {
  NamedTensors constants = weights("GRU", 4, 4, {{"first", int_list({0})}, {"second", int_list({1})}});
  constants.insert(
      {{"M", normal({4, 4})}, {"K", normal({4, 4})}, {"five", int64(5)}, {"yes", scalar(Type::boolean, 1)}});
  const ModelProto model = model_of(
      R"(g (float[3,4] h0, float[5,3,4] X, float[3,3,4] E, int32[3,3] mask) => (float[3,4] H, float[3,4] L) {
    rows = ReduceSum <keepdims = 0> (mask, first) columns = ReduceSum <keepdims = 0> (mask, second)
    H = Loop (five, yes, h0) <body = b (int64 i, bool c, float[3,4] h) => (bool c2, float[3,4] h2) {
      c2 = Identity (c) x = Gather (X, i)
      ya, a = GRU <hidden_size = 4> (E, W, R, B, rows)
      yb, b = GRU <hidden_size = 4, direction = "reverse"> (E, W, R, B, columns)
      both = Add (a, b) gain = Squeeze (both, first) kept = Mul (h, gain) h2 = Add (kept, x) }>
    L = Scan (h0, X) <num_scan_inputs = 1, body = s (float[3,4] l, float[3,4] z) => (float[3,4] l2) {
      p = MatMul (l, M) q = MatMul (z, K) sum = Add (p, q) l2 = Tanh (sum) }> })",
      constants);
  const NamedTensors feeds{{"h0", normal({3, 4})},
                           {"X", normal({5, 3, 4})},
                           {"E", normal({3, 3, 4})},
                           {"mask", int32s({1, 1, 1, 1, 1, 0, 1, 1, 0}).reshaped({3, 3})}};
  const ModelProto result = agreeing(model, feeds, {.target = "onnxruntime"}).model;
  CHECK(count(result, "GRU") == 2);
  CHECK(count(result, "RNN") == 1);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
