// Models that read ahead: their delays, their ends, and what their streams are made of.
#include <nlohmann/json.hpp>

#include "onnx_rewrite/analysis/schema.hpp"
#include "tests/support/chunks.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

NamedTensors constants() {
  NamedTensors all = weights("GRU", 4, 4,
                             {{"K3", normal({4, 4, 3}, 0.4)},
                              {"K4", normal({4, 4, 4}, 0.4)},
                              {"K5", normal({4, 4, 5}, 0.4)},
                              {"window", normal({8})},
                              {"table", normal({4, 26})}});
  for (const int number : {0, 1, 3, 4}) all.emplace(fmt::format("real{}", number), scalar(Type::float32, number));
  all.emplace("third", scalar(Type::float32, 1.0 / 3));
  return all;
}

/// Checks the stream at each of four lengths that it admits, and gives its report.
StreamReport streamed(const std::string& nodes, const Options& options = streaming(), int opset = 17) {
  CAPTURE(nodes);
  const ModelProto model = along_time(nodes, "T", constants(), opset);
  const StreamReport stream = checked(model, options).report.stream.value_or(StreamReport());
  for (int64_t steps = 23; steps <= 26; ++steps) {
    CAPTURE(steps);
    if (steps % stream.length_multiple == stream.length_remainder) {
      check_chunks(model, {{"X", normal({2, 4, steps})}}, options);
    }
  }
  return stream;
}

int64_t delay_of(const std::string& nodes, int opset = 17) { return streamed(nodes, streaming(), opset).delay.at("Y"); }

const std::string kLength = "sizes = Shape (X) length = Gather (sizes, {2}) real = Cast <to = 1> (length) ";
const std::string kCentred = "c = Conv <pads = [1, 1]> (X, K3) ";
const std::string kGru = "t = Transpose <perm = [2, 0, 1]> (c) y, h = GRU <hidden_size = 4> (t, W, R, B) ";

TEST_CASE("the delay is the least") {
  CHECK(delay_of("Y = Conv <pads = [4, 4], dilations = [2]> (X, K5)") == 4);
  CHECK(delay_of("Y = Conv (X, K5)") == 4);
  CHECK(delay_of("Y = ConvTranspose <pads = [1, 1], strides = [2]> (X, K4)") == 1);
  CHECK(delay_of(kCentred + "d = Conv <pads = [2, 2]> (X, K5) Y = Mul (c, d)") == 2);
  // The second kernel takes up the step that the first is late by.
  CHECK(delay_of(kCentred + "Y = Conv <pads = [1, 1], strides = [2]> (c, K4)") == 1);
  CHECK(delay_of(R"(p = Pad <mode = "reflect"> (X, {0, 0, 2, 0, 0, 2}) a = Tanh (p) Y = Conv (a, K5))") == 2);
  CHECK(delay_of(R"(p = Pad <mode = "reflect"> (X, {0, 0, 4, 0, 0, 4}) s = Reshape (p, {8, -1, 1})
      Y = STFT <onesided = 1> (s, {=2}, window))") == 2);
  CHECK(delay_of("f = Gather <axis = 2> (X, {3}) Y = Sub (X, f)") == 3);
}

TEST_CASE("the report says how to end the sequence") {
  const ModelProto model = along_time(
      "d = Conv <pads = [1, 1], strides = [2]> (X, K4) Y = ConvTranspose <strides = [3]> (d, K4)", "T", constants());
  const Converted result = checked(model, streaming());
  auto stream = nlohmann::json::parse(to_json(result.report))["stream"];
  CHECK(stream == nlohmann::json::parse(R"({"inputs": {"X": 2}, "outputs": {"Y": 2}, "multiple": 2, "delay": {"Y": 3},
      "present": "present", "flush": 3, "length_multiple": 1, "length_remainder": 0, "length": {"Y": [[1, 0, 2], [3, 1, 1]]}})"));

  // A later conversion keeps the description, and brings it up to date.
  const Converted fixed = checked(result.model, {.dims = {{"T", 4}}});
  auto metadata = nlohmann::json::parse(fixed.model.metadata_props(0).value());
  metadata.erase("states");
  stream["version"] = 2;
  CHECK(metadata == stream);
}

TEST_CASE("only a model that must know where the sequence ends gets the input for that") {
  CHECK(!streamed("c = Conv (X, K3) " + kGru + "Y = Neg (y)").present);
  CHECK(!streamed("Y = Slice (X, {1}, {-2}, {2})").present);
  CHECK(streamed(kCentred + kGru + "Y = Neg (h)").present);
}

TEST_CASE("a list of present steps that does not fit the chunk is an error") {
  if (!has_runtime()) return;
  const Converted result = checked(along_time(kCentred + "Y = Neg (c)", "T", constants()), streaming());
  NamedTensors feeds = zero_states(result, 2);
  feeds.insert({{"X", normal({2, 4, 3})}, {"present", normal({1})}});
  CHECK_THROWS_WITH(run(result.model, feeds), doctest::Contains("present_must_fit_the_chunk"));
}

TEST_CASE("padding that is computed from the length fills the last frame") {
  const std::string padded = R"( missing = Sub (whole, length) pads = Concat <axis = 0> ({0, 0, 1, 0, 0}, missing)
      p = Pad <mode = "reflect"> (X, pads) Y = Conv <strides = [3]> (p, K4))";
  const std::string frames = "up = Ceil (share) steps = Mul (up, real3) whole = Cast <to = 7> (steps)";
  CHECK(streamed(kLength + "share = Div (real, real3) " + frames + padded).length_multiple == 1);
  CHECK(streamed(kLength +
                 "more = Add (real, real3) less = Sub (more, real1) share = Div (less, real3) "
                 "count = Cast <to = 7> (share) whole = Mul (count, {3})" +
                 padded)
            .length_multiple == 1);
  // A rounded third may put the product just past a whole number.
  const ModelProto inexact = along_time(kLength + "share = Mul (real, third) " + frames + padded, "T", constants());
  CHECK_SAYS(refusal(inexact, streaming()), "cannot stream Pad 'p'");
}

TEST_CASE("a model that holds only for some lengths says which") {
  const auto lengths_of = [](const std::string& nodes) {
    const StreamReport stream = streamed(nodes);
    return std::pair(stream.length_multiple, stream.length_remainder);
  };
  using Lengths = std::pair<int64_t, int64_t>;
  CHECK(lengths_of(R"(Y = Conv <auto_pad = "SAME_UPPER", strides = [2]> (X, K3))") == Lengths(2, 0));
  CHECK(lengths_of(R"(Y = Conv <auto_pad = "SAME_UPPER", strides = [2]> (X, K4))") == Lengths(1, 0));
  const std::string down = "d = Conv <pads = [1, 1], strides = [2]> (X, K3) ";
  CHECK(lengths_of(down + "u = ConvTranspose <pads = [1, 1], strides = [2]> (d, K4) Y = Add (X, u)") == Lengths(2, 0));
  CHECK(lengths_of(down + "u = ConvTranspose <pads = [1, 1], strides = [2]> (d, K3) Y = Add (X, u)") == Lengths(2, 1));
  CHECK(lengths_of(kLength + down + R"(u = ConvTranspose <pads = [1, 1], strides = [2]> (d, K4)
      s = Slice (u, {0}, length, {2}) Y = Add (X, s))") == Lengths(1, 0));
}

TEST_CASE("padding that makes any length fit binds the length to nothing") {
  const std::string to_a_multiple = R"(rest = Mod (length, {4}) lack = Sub ({4}, rest) more = Mod (lack, {4})
      pads = Concat <axis = 0> ({0, 0, 0, 0, 0}, more) p = Pad (X, pads) c = Conv <pads = [1, 1]> (p, K3)
      Y = Slice (c, {0}, length, {2}))";
  CHECK(streamed(kLength + to_a_multiple).length_multiple == 1);
  const std::string to_the_skip = R"(d = MaxPool <kernel_shape = [2], strides = [2]> (X)
      u = ConvTranspose <pads = [1, 1], strides = [2]> (d, K4) own = Shape <start = 2> (u) lack = Sub (length, own)
      front = Div (lack, {2}) end = Sub (lack, front) pads = Concat <axis = 0> ({0, 0}, front, {0, 0}, end)
      p = Pad (u, pads) Y = Add (X, p))";
  CHECK(streamed(kLength + to_the_skip).length_multiple == 1);
}

TEST_CASE("copies of the first and the last step may be joined to a sequence") {
  const std::string joined =
      R"(a = Slice (c, {0}, {1}, {2}) z = Slice (c, {-1}, {2147483647}, {2}) zz = Tile (z, {1, 1, 2})
      p = Concat <axis = 2> (a, c, zz) Y = Conv (p, K4))";
  CHECK(delay_of("c = Neg (X) " + joined) == 2);
  streamed("c = Conv <pads = [1, 1], strides = [2]> (X, K4) " + joined);
  streamed("c = Conv <pads = [2, 2]> (X, K5) m = GlobalMaxPool (c) Y = Concat <axis = 2> (X, m)");
}

TEST_CASE("SAME with a dilation is padded as the specification says") {
  const NamedTensors kernels = constants();
  check_chunks(along_time(R"(Y = Conv <auto_pad = "SAME_UPPER", dilations = [3]> (X, K4))", "T", kernels),
               along_time("Y = Conv <pads = [4, 5], dilations = [3]> (X, K4)", "T", kernels),
               {{"X", normal({2, 4, 11})}});
}

TEST_CASE("another axis may be dynamic") {
  const NamedTensors given{{"K", normal({1, 1, 3, 3})}, {"both", int_list({0, 0, 1, 1, 0, 0, 1, 1})}};
  for (const char* mode : {"constant", "reflect"}) {
    const ModelProto model = model_of(fmt::format(R"(g (float[N,1,F,T] X) => (float[N,1,F,T] Y) {{
        p = Pad <mode = "{}"> (X, both) Y = Conv (p, K) }})",
                                                  mode),
                                      given);
    check_chunks(model, {{"X", normal({3, 1, 3, 7})}});
  }
}

TEST_CASE("a layer across each step may follow a delay, with a dynamic batch") {
  const ModelProto model = model_of(
      R"(g (float[N,4,T] X) => (float[?,?,?] Y) {
      c = Conv <pads = [1, 1]> (X, K) t = Transpose <perm = [1, 0, 2]> (c) rows = Reshape (t, folded)
      count = Shape <start = 1, end = 2> (rows) sizes = Concat <axis = 0> (one, count, one) start = ConstantOfShape (sizes)
      y = GRU <hidden_size = 1> (rows, W, R, B, _, start) shape = Shape (t) Y = Reshape (y, shape) })",
      weights("GRU", 1, 1, {{"K", normal({4, 4, 3})}, {"folded", int_list({4, -1, 1})}, {"one", int_list({1})}}));
  check_chunks(model, {{"X", normal({3, 4, 7})}});
}

TEST_CASE("a value that is not finite on silence spoils no step") {
  NamedTensors given = constants();
  given.insert({{"lowest", scalar(Type::float32, -3e38)}, {"ones", scalar(Type::float32, 1).broadcast({4})}});
  const std::string is_silent = "silent = Equal (X, real0) sizes = Shape (X) ";
  for (const std::string& nodes : std::vector<std::string>{
           is_silent + "e = Expand (lowest, sizes) w = Where (silent, e, X) v = Mul (w, real3)",
           is_silent +
               "e = ConstantOfShape <value = float[1] { -3e38 }> (sizes) w = Where (silent, e, X) v = Mul (w, real3)",
           "t = Transpose <perm = [0, 2, 1]> (X) n = LayerNormalization <epsilon = 0.0> (t, ones) v = Transpose <perm "
           "= [0, 2, 1]> (n)"}) {
    CAPTURE(nodes);
    check_chunks(along_time(nodes + " Y = Conv <pads = [1, 1]> (v, K3)", "T", given), {{"X", normal({2, 4, 9})}});
  }
}

TEST_CASE("padding that a trace made constant binds the length to its remainder") {
  const std::string nodes = "p = Pad (X, {0, 0, 2, 0, 0, 3}) Y = Conv <strides = [3]> (p, K4)";
  const NamedTensors kernels = constants();
  const Converted result = check_chunks(along_time(nodes, "23", kernels), along_time(nodes, "T", kernels),
                                        {{"X", normal({2, 4, 32})}}, streaming("X=2", {.verify = has_runtime()}));
  const StreamReport stream = result.report.stream.value_or(StreamReport());
  CHECK(stream.length_multiple == 3);
  CHECK(stream.length_remainder == 2);
}

TEST_CASE("traced padding before an STFT binds the length unless it centres the frames") {
  const auto multiple_for = [](const std::string& pads) {
    const std::string nodes =
        "p = Pad (X, " + pads + ") s = Reshape (p, {8, -1, 1}) Y = STFT <onesided = 1> (s, {=4}, window)";
    return checked(along_time(nodes, "22", constants()), streaming("X=2"))
        .report.stream.value_or(StreamReport())
        .length_multiple;
  };
  CHECK(multiple_for("{0, 0, 5, 0, 0, 5}") == 1);
  CHECK(multiple_for("{0, 0, 0, 0, 0, 2}") == 4);
}

TEST_CASE("padding that a Slice makes up for does not fill up a traced length") {
  const std::string nodes =
      "u = ConvTranspose (X, K3) s = Slice (u, {2}, {2147483647}, {2}) p = Pad (s, {0, 0, 0, 0, 0, 2}) "
      "v = Slice (p, {0}, {-2}, {2}) w = Neg (v) q = Pad (w, {0, 0, 2, 0, 0, 0}) Y = Slice (q, {0}, {-2}, {2})";
  const NamedTensors kernels = constants();
  check_chunks(along_time(nodes, "54", kernels), along_time(nodes, "T", kernels), {{"X", normal({2, 4, 9})}},
               streaming("X=2"));
}

TEST_CASE("blocks that overlap are added up") {
  if (newest_opset() < 18) return;
  const std::string image = "twice = Mul (length, {2}) end = Add (twice, {1}) ";
  CHECK(delay_of(kLength + image + R"(size = Concat <axis = 0> ({1}, end)
      Y = Col2Im <strides = [1, 2], pads = [0, 1, 0, 0]> (X, size, {1, 4}))",
                 18) == 1);
  CHECK(delay_of(kLength + image + R"(size = Concat <axis = 0> (end, {2})
      Y = Col2Im <strides = [2, 1], dilations = [2, 1]> (X, size, {2, 2}))",
                 18) == 0);
}

TEST_CASE("the image of a traced Col2Im follows the length") {
  if (newest_opset() < 18) return;
  const auto folded = [](int steps) {
    const std::string nodes = fmt::format("Y = Col2Im <strides = [1, 2]> (X, {{1, {}}}, {{1, 4}})", (2 * steps) + 2);
    return along_time(nodes, std::to_string(steps), {}, 18);
  };
  check_chunks(folded(23), folded(7), {{"X", normal({2, 4, 7})}}, streaming("X=2"));
}

TEST_CASE("the padding makes no index fail") {
  // The longest sequence takes every row of the table.
  streamed(kLength + "rows = Slice (table, {0}, length, {1}) s = Add (X, rows) Y = Conv <pads = [2, 2]> (s, K5)");
  const ModelProto tokens = model_of(R"(g (int64[1,T] X) => (float[1,4,T] Y) {
      e = Gather (embedding, X) t = Transpose <perm = [0, 2, 1]> (e) Y = Conv (t, K) })",
                                     {{"embedding", normal({5, 4})}, {"K", normal({4, 4, 2})}});
  check_chunks(tokens, {{"X", int_tensor({3, 0, 4, 1, 1}, {1, 5})}}, streaming("T", {.dims = {{"T", 4}}}));
}

TEST_CASE("kernels, layers and totals need only floats") {
  const std::string nodes =
      "m = MaxPool <kernel_shape = [3], pads = [1, 1], strides = [2]> (X) c = Conv <pads = [1, 1]> (m, K3) " + kGru +
      R"(
      s = Squeeze (y, {1}) b = Transpose <perm = [1, 2, 0]> (s) u = ConvTranspose <pads = [1, 1], strides = [2]> (b, K4)
      a = AveragePool <kernel_shape = [3], pads = [1, 1]> (u) Y = ReduceMean <axes = [2]> (a))";
  const Options options = streaming("T", {.keep = {"GRU"}, .dims = {{"T", 4}}});
  streamed(nodes, options);
  const Converted result = checked(along_time(nodes, "T", constants()), options);
  for (const char* op : {"Cast", "Greater", "Shape", "Where"}) CHECK(count(result.model, op) == 0);
  for (const StateReport& state : result.report.states) CHECK(state.type == "float32");
}

TEST_CASE("a layer waits at its start however long the delay is") {
  const ModelProto model =
      along_time("c = Slice (X, {3000}, {2147483647}, {2}) " + kGru + "Y = Neg (y)", "T", constants());
  check_chunks(model, model, {{"X", normal({2, 4, 3005})}}, streaming("T", {.keep = {"GRU"}}), {500, 77});
}

TEST_CASE("a long history of which a short chunk reads little is a ring") {
  const std::string nodes = "c = Conv <pads = [8200, 8200], dilations = [8200]> (X, K3) Y = Add (X, c)";
  const ModelProto model = along_time(nodes, "T", constants());
  const NamedTensors feeds{{"X", normal({2, 4, 17'003})}};
  const Converted result = check_chunks(model, feeds, streaming("T", {.dims = {{"T", 500}}}));
  CHECK(states_of(result) == "position[1] ring[16900,2,4] ring[8700,2,4]");
  const Options accelerator = streaming("T", {.dims = {{"T", 500}}, .target = "opencv"});
  CHECK(states_of(check_chunks(model, feeds, accelerator)) == "history[2,4,16400] history[2,4,8200]");
}

TEST_CASE("--verify compares the last steps, and ends inside a chunk") {
  if (!has_runtime()) return;
  const ModelProto model = along_time(kCentred + kGru + "Y = Neg (y)", "T", constants());
  const Converted result = checked(model, streaming("T", {.dims = {{"T", 4}}, .verify = true}));
  const Verification verification = result.report.verification.value_or(Verification());
  CHECK(verification.passed);
  CHECK_SAYS(verification.notes.at(0), "a sequence of 34 steps, with 2 of padding, was fed in 9 chunks");
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
