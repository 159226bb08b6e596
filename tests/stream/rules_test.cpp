// What the rules carry, and what they refuse.
#include "tests/support/chunks.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

NamedTensors kernels() {
  return weights("GRU", 4, 4,
                 {{"K2", normal({4, 4, 2})},
                  {"K3", normal({4, 4, 3})},
                  {"K5", normal({4, 4, 5})},
                  {"M", normal({4, 4})},
                  {"table", normal({4, 40})}});
}

/// The states that the nodes need, once their chunks are checked.
std::string carried_by(const std::string& nodes, NamedTensors constants = kernels()) {
  CAPTURE(nodes);
  return states_of(check_chunks(along_time(nodes, "T", std::move(constants)), {{"X", normal({2, 4, 24})}}));
}

std::string refusal_of(const std::string& nodes) { return refusal(along_time(nodes, "T", kernels()), streaming()); }

const std::string kLength = "sizes = Shape (X) length = Gather (sizes, {=2}) lengths = Gather (sizes, {2}) ";

TEST_CASE("no more history is carried than is read") {
  CHECK(carried_by("Y = Conv <pads = [4, 0], dilations = [2]> (X, K3)") == "history[2,4,4]");
  CHECK(carried_by("Y = Conv <pads = [1, 1], strides = [2]> (X, K3)") == "history[2,4,1]");
  CHECK(carried_by("Y = Conv <strides = [2]> (X, K2)").empty());
  CHECK(carried_by("u = ConvTranspose <strides = [2]> (X, K5) Y = Slice (u, {0}, {-3}, {2})") == "history[2,4,2]");
  CHECK(carried_by("a = Conv <pads = [2, 0]> (X, K3) b = Conv <pads = [4, 0]> (X, K5) Y = Add (a, b)") ==
        "history[2,4,4]");
  CHECK(carried_by("Y = Gather <axis = 2> (X, {=-1})").empty());
  CHECK(carried_by("Y = Gather <axis = 2> (X, {=-3})") == "history[2,4,2]");
}

TEST_CASE("a state that does not start at zeros takes its start in the first call") {
  CHECK(carried_by("Y = MaxPool <kernel_shape = [3], pads = [2, 0]> (X)") == "history[2,4,2] started[1]");
  CHECK(carried_by("p = Pad <mode = \"edge\"> (X, {0, 0, 2, 0, 0, 0}) Y = Conv (p, K3)") ==
        "history[2,4,2] started[1]");
  CHECK(carried_by("f = Slice (X, {0}, {1}, {2}) Y = Sub (X, f)") == "first[2,4,1] started[1]");
}

TEST_CASE("time is followed through nodes that work on each step") {
  for (const char* nodes :
       {"Y = MatMul (M, X)", "Y = Einsum <equation = \"bct,cd->tdb\"> (X, M)",
        "Y = Einsum <equation = \"...ct, ...dt->...tcd\"> (X, X)", "Y = Softmax <axis = 1> (X)",
        "t = Transpose <perm = [2, 0, 1]> (X) r = Reshape (t, {-1, 4}) g = Gemm (r, M) Y = Reshape (g, {-1, 2, 4})",
        "f = Flatten <axis = 2> (X) Y = Transpose (f)", "a, b = Split <axis = 1> (X) Y = Concat <axis = 0> (b, a)",
        "i = ArgMax <axis = 1> (X) Y = GatherElements <axis = 1> (X, i)",
        "p = Pad (X, {0, 1, 0, 0, 2, 0}) Y = Tile (p, {2, 1, 1})",
        "t = Transpose <perm = [0, 2, 1]> (X) Y = Reshape (t, {2, -1, 12})",
        "u = Unsqueeze (X, {0}) Y = Squeeze (u)"}) {
    CHECK(carried_by(nodes).empty());
  }
}

TEST_CASE("what is made from the length goes on from chunk to chunk") {
  CHECK(carried_by(kLength + "r = Range ({=3}, end, {=2}) twice = Mul (length, {=2}) end = Add (twice, {=3}) f = Cast "
                             "<to = 1> (r) Y = Div (X, f)") == "position[1]");
  CHECK(carried_by(kLength + "rows = Slice (table, {0}, lengths, {1}) Y = Add (X, rows)") == "position[1]");
  CHECK(carried_by(kLength + "s = ReduceSum (X, {2}) n = Cast <to = 1> (length) Y = Div (s, n)") ==
        "position[1] total[2,4,1]");
  CHECK(carried_by(kLength + "z = ConstantOfShape (sizes) Y = Concat <axis = 1> (X, z)").empty());
  CHECK(carried_by(kLength + "c = Conv <pads = [2, 2]> (X, K3) Y = Slice (c, {0}, lengths, {2})") == "history[2,4,2]");
  CHECK(carried_by(kLength + R"(half = Div (lengths, {2}) shape = Concat <axis = 0> ({2, 4}, half, {2})
      Y = Reshape (X, shape))")
            .empty());
  CHECK(carried_by(R"(f = Slice (X, {0}, {2}, {2}) s = Shape (f) z = ConstantOfShape (s) d = Slice (X, {0}, {-2}, {2})
      Y = Concat <axis = 2> (z, d))") == "history[2,4,2]");
}

TEST_CASE("a sequence is cut into frames") {
  CHECK(carried_by(kLength + R"(p = Pad (X, {0, 0, 2, 0, 0, 0}) r = Range ({=0}, length, {=1}) u = Unsqueeze (r, {1})
      i = Add (u, {0, 1, 2}) Y = Gather <axis = 2> (p, i))") == "history[2,4,2]");
  CHECK(carried_by(
            "s = Reshape (X, {8, -1, 1}) p = Pad (s, {0, 4, 0, 0, 0, 0}) Y = STFT <onesided = 1> (p, {=4}, window)",
            {{"window", normal({8})}}) == "history[8,4,1]");
  CHECK(carried_by("Y = Conv <auto_pad = \"SAME_UPPER\", strides = [3]> (X, K3)").empty());
  CHECK(carried_by("Y = Conv <auto_pad = \"SAME_LOWER\"> (X, K2)") == "history[2,4,1]");
}

TEST_CASE("an assignment to a part of each step is streamed") {
  const std::string nodes = R"(u = Gather <axis = 1> (X, {=3}) sizes = Shape (u) length = Gather (sizes, {=1})
      t = Range ({=0}, length, {=1}) b = Reshape ({0, 1}, {2, 1}) eb = Expand (b, sizes) ec = Expand ({1}, sizes) et = Expand (t, sizes)
      ub = Unsqueeze (eb, {2}) uc = Unsqueeze (ec, {2}) ut = Unsqueeze (et, {2})
      i = Concat <axis = 2> (ub, uc, ut) Y = ScatterND (X, i, u))";
  CHECK(carried_by(nodes).empty());
  const ModelProto folded = checked(along_time(nodes, "10"), {.simplify = true}).model;
  check_chunks(folded, along_time(nodes), {{"X", normal({2, 4, 24})}}, streaming("X=2"));
}

TEST_CASE("quantized convolutions are padded with their zero point") {
  const NamedTensors constants{{"scale", scalar(Type::float32, 0.02)},
                               {"zero", scalar(Type::uint8, 100)},
                               {"K", cast(int_tensor({1, 7, 3, 9, 4, 2, 8, 5}, {1, 4, 2}), Type::uint8)}};
  CHECK(carried_by("q = QuantizeLinear (X, scale, zero) Y = ConvInteger <pads = [1, 0]> (q, K, zero)", constants) ==
        "history[2,4,1] started[1]");
}

TEST_CASE("a Scan across each step has no state") {
  const std::string nodes =
      R"(t = Transpose <perm = [1, 2, 0]> (X) first = Gather (t, {=0}) s = Shape (first) h0 = ConstantOfShape (s)
      last, Y = Scan (h0, t) <num_scan_inputs = 1, body = b (float[?,2] h, float[?,2] x) => (float[?,2] next, float[?,2] y) {
        a = Add (h, x) next = MIX y = Neg (next) }>)";
  const auto with = [&](const std::string& mix) { return std::string(nodes).replace(nodes.find("MIX"), 3, mix); };
  CHECK(carried_by(with("Softmax <axis = 1> (a)")).empty());
  CHECK_SAYS(refusal_of(with("Softmax <axis = 0> (a)")), "time passes through Softmax 'next' in its body");
}

TEST_CASE("the steps before the real ones make no node fail") {
  const std::string shortened = "c = Conv (X, K3) sizes = Shape (c) ";
  carried_by(shortened + R"(n = Gather (sizes, {=2}) end = Add (n, {=1}) r = Range ({=1}, end, {=1}) q = Div ({=60}, r)
      f = Cast <to = 1> (q) s = Mul (c, f) Y = GlobalMaxPool (s))");
  carried_by(shortened +
             "n = Gather (sizes, {2}) rows = Slice (table, {0}, n, {1}) s = Add (c, rows) Y = GlobalMaxPool (s)");
}

TEST_CASE("time may share its axis with a batch") {
  CHECK(carried_by(
            R"(p = Pad (X, {0, 0, 2, 0, 0, 0}) d = Slice (p, {0}, {-2}, {2}) a = Reshape (X, {-1}) b = Reshape (d, {-1})
      s = Sub (a, b) Y = Reshape (s, {2, 4, -1}))") == "history[2,4,2]");
  // The rows differ, so once they are folded into the axis its steps do too.
  carried_by(kLength + R"(twice = Mul (lengths, {2}) shape = Concat <axis = 0> ({2}, twice) e = Expand (rows, shape)
      r = Reshape (e, {-1, 2}) x = Gather <axis = 1> (X, {0, 1}) t = Transpose <perm = [0, 2, 1]> (x) f = Reshape (t, {-1, 2})
      s = Add (f, r) Y = Reshape (s, {2, -1, 2}))",
             {{"rows", normal({2, 1})}});
}

TEST_CASE("blocks are shuffled between time and the channels") {
  CHECK(carried_by("u = Unsqueeze (X, {3}) Y = DepthToSpace <blocksize = 2> (u)").empty());
  CHECK(carried_by("u = Unsqueeze (X, {0}) Y = SpaceToDepth <blocksize = 2> (u)").empty());
}

TEST_CASE("sequence_lens that are the length are dropped") {
  for (const char* lengths :
       {"n = Tile (own, {2})", "batch = Gather (sizes, {0}) ones = Expand (one, batch) n = Mul (ones, own)"}) {
    CHECK(carried_by(kLength + "own = Cast <to = 6> (lengths) one = Cast <to = 6> ({1}) " + lengths +
                     " t = Transpose <perm = [2, 0, 1]> (X) Y = GRU <hidden_size = 4> (t, W, R, B, n)") == "h[1,2,4]");
  }
}

TEST_CASE("a reflected front needs no delay if a fixed chunk holds it") {
  const ModelProto model =
      along_time("p = Pad <mode = \"reflect\"> (X, {0, 0, 2, 0, 0, 0}) Y = Conv (p, K3)", "T", kernels());
  for (const auto& [chunk, delay] : {std::pair(2, 2), std::pair(3, 0)}) {
    const Converted result = check_chunks(model, {{"X", normal({2, 4, 12})}}, streaming("T", {.dims = {{"T", chunk}}}));
    CHECK(result.report.stream.value_or(StreamReport()).delay.at("Y") == delay);
  }
}

TEST_CASE("the last few steps may be more than a chunk") {
  const ModelProto model = along_time("s = CumSum (X, {=2}) Y = Slice (s, {-3}, {2147483647}, {2})");
  check_chunks(model, {{"X", normal({2, 4, 12})}});
  check_chunks(model, {{"X", normal({2, 4, 12})}}, streaming("T", {.dims = {{"T", 1}}}));
}

TEST_CASE("a size below zero is divided as Div does it") {
  const ModelProto model = along_time(kLength + R"(less = Sub (lengths, {8}) third = Div (less, {3})
      offset = Cast <to = 1> (third) sum = ReduceSum (X, {2}) Y = Add (sum, offset))");
  for (const int64_t steps : {3, 6, 15}) check_chunks(model, {{"X", normal({2, 4, steps})}});
}

TEST_CASE("what needs the whole sequence is refused by name") {
  CHECK_SAYS(refusal_of("m = ReduceMax <axes = [2]> (X) e = Exp (m) Y = Div (X, e)"),
             "Div 'Y': it needs 'e' for each frame, and that depends on the whole sequence, through ReduceMax 'm'");
  CHECK_SAYS(refusal_of(kLength + "n = Cast <to = 1> (length) Y = Div (X, n)"), "through Gather 'length'");
  CHECK_SAYS(refusal_of("m = GlobalMaxPool (X) sizes = Shape (X) Y = Expand (m, sizes)"),
             "for each frame, and that depends on the whole sequence");
  CHECK_SAYS(refusal_of("r = RandomNormal <shape = [4, 1]> () Y = Add (X, r)"), "RandomNormal 'r': it would draw anew");
  CHECK_SAYS(refusal_of("Y = Pad <mode = \"wrap\"> (X, {0, 0, 0, 0, 0, 1})"), "each end from the other one");
  CHECK_SAYS(
      refusal_of(
          R"(t = Transpose <perm = [2, 0, 1]> (X) Y = GRU <hidden_size = 4, direction = "reverse"> (t, W, R, B))"),
      "stream only the part before it, with --outputs t");
  CHECK_SAYS(
      refusal_of("Y = AveragePool <kernel_shape = [3], strides = [2], ceil_mode = 1, count_include_pad = 1> (X)"),
      "runtimes disagree");
  CHECK_SAYS(refusal_of("Y = Softmax (X)"), "Softmax 'Y': it may read all steps at once");
  CHECK_SAYS(refusal_of("Y, scale, zero = DynamicQuantizeLinear (X)"), "DynamicQuantizeLinear 'Y'");
  CHECK_SAYS(refusal_of("a = Unsqueeze (X, {2}) b = Unsqueeze (X, {3}) Y = Mul (a, b)"),
             "pairs each step with every other");
  CHECK_SAYS(refusal_of("Y = Concat <axis = 2> (X, X)"), "one sequence after the end of another");
  CHECK_SAYS(refusal_of("Y = Reshape (X, {2, -1})"), "holds a batch of sequences one after another");
  CHECK_SAYS(refusal_of("Y = Reshape (X, {2, 4, 2, -1})"), "mixes time with another axis");
  CHECK_SAYS(refusal_of("t = Reshape (X, {2, 1, -1}) Y = CumSum (t, {=2})"), "both time and a batch");
  CHECK_SAYS(
      refusal_of(
          "t = Transpose <perm = [2, 0, 1]> (X) Y = GRU <hidden_size = 4> (t, W, R, B, n) n = Cast <to = 6> ({3, 5})"),
      "its sequence_lens count the steps of the whole sequence");
  CHECK_SAYS(refusal_of("i = Reshape ({0, 0}, {2, 1, 1}) Y = GatherElements <axis = 1> (X, i)"), "GatherElements 'Y'");
}

TEST_CASE("a random draw in a branch that time does not reach is refused") {
  const ModelProto model = model_of(R"(g (float[T,4] X, bool noisy, float[4] quiet) => (float[T,4] Y) {
    n = If (noisy) <then_branch = t () => (float[4] a) { a = RandomNormal <shape = [4]> () },
                    else_branch = e () => (float[4] b) { b = Neg (quiet) }> Y = Add (X, n) })");
  CHECK_SAYS(refusal(model, streaming()), "If 'n': it would draw anew");
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
