// Random stacks of layers, fed in chunks and compared with the whole.
#include "tests/support/chunks.hpp"
#include "tests/support/stack.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

constexpr int64_t kSteps = 72;  // Any two strides divide it.
constexpr int64_t kTracedSteps = 108;

/// Each stride of a stack is 2 or 3, and they are side by side, so 6 steps are a chunk of any.
Options in_a_random_form() {
  return one_of<Options>(
      {{},
       {.keep = {"RNN", "GRU", "LSTM", "Scan"}},
       {.to = Form::unroll, .dims = {{"T", 6}}},
       {.to = Form::loop},
       {.dims = {{"T", 12}}, .target = one_of<std::string>({"opencv", "tract", "nnapi"}), .allow_unsupported = true}});
}

TEST_CASE("a random causal stack gives in chunks what it gives whole") {
  for (int round = 0; round < cases(100); ++round) {
    Stack stack;
    const std::string y = stack.causal("X", 2);
    stack.text += fmt::format("Y = Identity ({})", chance(0.25) ? stack.summary(y) : y);
    CAPTURE(stack.text);
    const ModelProto whole = along_time(stack.text, "T", stack.constants);
    // With a traced length, the result must still be right for another.
    const bool is_traced = chance(0.3);
    const ModelProto given = is_traced ? along_time(stack.text, std::to_string(kTracedSteps), stack.constants) : whole;
    check_chunks(given, whole, {{"X", normal({2, 4, kSteps})}}, streaming("X=2", in_a_random_form()));
  }
}

TEST_CASE("a random stack that may read ahead is streamed right or refused") {
  int streamed = 0;
  int refused = 0;
  for (int round = 0; round < cases(150); ++round) {
    Stack stack;
    std::string y = "X";
    for (int64_t layers = between(1, 3); layers > 0; --layers) y = stack.any(y);
    stack.text += fmt::format("Y = Identity ({})", chance(0.6) ? stack.summary(y) : y);
    CAPTURE(stack.text);
    const ModelProto model = along_time(stack.text, "T", stack.constants);
    try {
      unchecked(model, streaming());
    } catch (const Error& error) {
      CHECK_SAYS(error.what(), "cannot stream");
      ++refused;
      continue;
    }
    check_chunks(model, {{"X", normal({2, 4, kSteps})}});
    ++streamed;
  }
  CHECK(streamed > cases(20));
  CHECK(refused > cases(20));
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
