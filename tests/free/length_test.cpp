// Freeing a traced length. tests/stream/traced_test.cpp has the rules that a stream needs too.

#include <cmath>
#include <regex>

#include "onnx_rewrite/analysis/fact.hpp"
#include "tests/support/chunks.hpp"
#include "tests/support/stack.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

const Options kFreeLength{.shapes = {{"X", {2, 4, "T"}}}};

/// From X [2, 4, length] to Y. `nodes` has # for the length.
ModelProto traced_at(int64_t length, const std::string& nodes) {
  static const NamedTensors fixed = weights("GRU", 4, 4, {{"K", normal({4, 4, 3})}});
  NamedTensors constants = fixed;
  constants.emplace("by_step", normal({length, 3}));
  constants.emplace("places", int_list(first_numbers(length)));
  constants.emplace("length", real_tensor(Type::float32, {static_cast<double>(length)}, {}));
  constants.emplace("logarithm", real_tensor(Type::float32, {std::log(length)}, {}));
  constants.emplace("nine_zeros", real_tensor(Type::float32, std::vector<double>(72), {2, 4, 9}));
  constants.emplace("lengths", int_list({length, length}));
  return along_time(std::regex_replace(nodes, std::regex("#"), std::to_string(length)), std::to_string(length),
                    constants);
}

TEST_CASE("a freed length gives what the network gives when it is traced at another") {
  for (const std::string nodes :
       {"c = Conv <pads = [1, 1]> (X, K) Y = Reshape (c, {2, 2, 2, #})",
        "m = ReduceMean <axes = [2]> (X) e = Expand (m, {2, 4, #}) Y = Sub (X, e)",
        "t = Transpose <perm = [0, 2, 1]> (X) a = MatMul (t, X) r = Reshape (a, {2, 1, #, #}) Y = Softmax (r)",
        "Y = Slice (X, {#}, {-1000000000}, {2}, {-1})",
        "t = Transpose <perm = [0, 2, 1]> (X) Y = ReverseSequence <batch_axis = 0, time_axis = 1> (t, lengths)",
        R"(t = Transpose <perm = [2, 0, 1]> (X) y = GRU <hidden_size = 4, direction = "reverse"> (t, W, R)
           Y = Squeeze (y))",
        // The model measures these itself, behind a Reshape that holds the traced length.
        "r = Reshape (X, {8, #}) s = Shape <start = 1> (r) n = Cast <to = 1> (s) Y = Add (r, n)",
        "r = Reshape (X, {8, #}) Y = Slice (r, {0}, {25}, {1})",
        "s = Slice (X, {0}, {1000}, {2}) Y = Reshape (s, {8, #})",
        // Kernels and slices use this padding up, so it is a constant.
        "p = Pad (X, {0, 0, 6, 0, 0, 0}) c = Conv <dilations = [2]> (p, K) Y = Conv (c, K)",
        "p = Pad (X, {0, 0, 6, 0, 0, 0}) Y = Slice (p, {0}, {#}, {2})",
        "p = Pad (X, {0, 0, 2, 0, 0, 0}) Y = Conv <strides = [2]> (p, K)",
        "Y = Conv <strides = [2], pads = [1, 1]> (X, K)",
        // This mask is computed from a table that counts.
        R"(s = ReduceL1 <axes = [2]> (X) t = Cast <to = 1> (places) m = Less (t, s) f = Cast <to = 1> (m)
           Y = Mul (X, f))"}) {
    INFO(nodes);
    const Converted result = checked(traced_at(19, nodes), kFreeLength);
    CHECK(result.report.freed.at(0).traced == 19);
    for (const int64_t length : {5, 31}) {
      const NamedTensors feeds{{"X", normal({2, 4, length})}};
      check_close(run(result.model, feeds), run(traced_at(length, nodes), feeds));
    }
  }
}

TEST_CASE("what the graph does not decide is refused with the node and the cause") {
  const std::vector<std::pair<std::string, std::string>> table{
      {"Y = MatMul (X, by_step)", "its weights fit only the size that was traced"},
      {"t = Transpose (by_step) r = Slice (t, {0}, {1}) Y = Add (X, r)",
       "has a value of its own for each of those steps"},
      {"m = GlobalMaxPool (X) Y = Tile (m, {1, 1, #})", "may repeat a value of the whole sequence"},
      {"Y, rest = Split <axis = 2> (X)", "the number or the sizes of its parts"},
      {"Y, at = TopK (X, {#})", "the fixed size of its result"},
      {"p = Pad (X, {0, 0, 0, 0, 0, 13}) Y = ReduceMean <axes = [2]> (p)", "may be meant to fill the length up to 31"},
      {"p = Pad (X, {0, 0, 0, 0, 0, 2}) Y = Tanh (p)", "may be meant to fill the length up to 20"},
      {"p = Concat <axis = 2> (nine_zeros, X) t = Transpose <perm = [2, 0, 1]> (p) Y = GRU <hidden_size = 4> (t, W, R)",
       "the 9 steps that Concat 'p' adds"},
      {"m = GlobalMaxPool (X) Y = Add (m, length)", "its constant 18 may be the number of steps"},
      {"s = Slice (X, {0}, {1000}, {2}) t = ReduceSum (s, {2}) Y = Div (t, length)", "its factor of 1/18"},
      {"s = Slice (X, {0}, {25}, {2}) t = ReduceSum (s, {2}) Y = Div (t, length)", "its factor of 1/18"},
      {"Y = Sub (length, X)", "its constant 18 may be the number of steps"},
      {"s = ReduceSum (X, {2}) Y = Div (s, logarithm)", "may follow from the 18 steps"}};
  for (const auto& row : table) {
    INFO(row.first);
    const std::string message = refusal(traced_at(18, row.first), kFreeLength);
    CHECK_SAYS(message, "cannot free axis 2 of input 'X', because of ");
    CHECK_SAYS(message, " 'Y': ");
    CHECK_SAYS(message, row.second);
  }
}

TEST_CASE("constants that may depend on the remainder by a stride hold only for that remainder") {
  const std::vector<std::pair<int64_t, std::string>> table{
      {22, "p = Pad (X, {0, 0, 0, 0, 0, 1}) Y = Conv <strides = [4]> (p, K)"},
      {24, "Y = Conv <strides = [2], pads = [0, 1]> (X, K)"},
      {23,
       "c = Conv <strides = [2], pads = [1, 1]> (X, K) u = ConvTranspose <strides = [2]> (c, K) Y = Slice (u, {0}, "
       "{#}, {2})"},
      {24, "s = Slice (X, {0}, {1000}, {2}, {2}) Y = Resize (s, _, _, {2, 4, #})"},
      {24, "c = Conv <strides = [2], pads = [1, 1]> (X, K) Y = ConvTranspose <strides = [2], pads = [0, 1]> (c, K)"},
      {24, "t = Transpose <perm = [0, 2, 1]> (X) Y = Reshape (t, {2, -1, 8})"}};
  for (const auto& row : table) {
    INFO(row.second);
    const int64_t traced = row.first;
    const ModelProto model = traced_at(traced, row.second);
    const Converted result = checked(model, kFreeLength);
    CHECK_SAYS(result.warnings(), "a multiple of");
    CHECK_SAYS(refusal(model, {.shapes = {{"X", {2, 4, traced + 7}}}}), "as the traced length was");
    if (!has_runtime()) continue;
    const NamedTensors feeds{{"X", normal({2, 4, traced - 8})}};
    const NamedTensors expected = run(traced_at(traced - 8, row.second), feeds);
    check_close(run(result.model, feeds), expected);
    check_close(run(checked(model, {.shapes = {{"X", {2, 4, traced - 8}}}}).model, feeds), expected);
    CHECK_THROWS_WITH(run(result.model, {{"X", normal({2, 4, traced + 7})}}), doctest::Contains("the_length_must_be"));
  }
}

TEST_CASE("another number gives a model of that length, which is verified at the traced one") {
  const std::string nodes = "r = Reshape (X, {8, #}) Y = Softmax (r)";
  const Options options{.shapes = {{"X", {2, 4, 31}}}, .verify = can_verify()};
  const Converted result = checked(traced_at(19, nodes), options);
  CHECK(declared_fact(result.model.graph().output(0)).shape == Sizes{8, 31});
  const NamedTensors feeds{{"X", normal({2, 4, 31})}};
  check_close(run(result.model, feeds), run(traced_at(31, nodes), feeds));
  if (!has_runtime()) return;
  CHECK_SAYS(fmt::to_string(fmt::join(result.report.verification.value_or(Verification()).notes, "\n")),
             "only the traced length of 19");
}

TEST_CASE("any stack whose length was fixed is freed again or refused") {
  int freed = 0;
  const int rounds = cases(60);
  for (int round = 0; round < rounds; ++round) {
    Stack stack;
    const std::string y = stack.recurrent(stack.any(stack.causal("X", 1)));
    stack.text += fmt::format("Y = Identity ({})", chance(0.3) ? stack.summary(y) : y);
    INFO(stack.text);
    const ModelProto model = along_time(stack.text, "T", stack.constants);
    const ModelProto traced =
        checked(model, {.keep = {"GRU", "LSTM", "RNN"}, .dims = {{"T", int64_t{97} * 12}}, .simplify = true}).model;
    try {
      const NamedTensors feeds{{"X", normal({2, 4, 120})}};
      // ONNX Runtime's optimizer gets a Pad before a MaxPool wrong, also in the original.
      const auto outputs_of = [&](const ModelProto& each) {
        return tensors_in(run_lists(each, feeds, Optimization::none));
      };
      check_close(outputs_of(checked(traced, kFreeLength).model), outputs_of(model), 1e-4);
      ++freed;
    } catch (const Error& error) {
      CHECK_SAYS(std::string(error.what()), "the model's length was traced, and ");
    }
  }
  CHECK(freed > rounds / 2);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
