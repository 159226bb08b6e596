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

/// Streams the stack in a random form, and checks it on sequences of about these lengths.
void check_at_lengths(const Stack& stack, const Ints& lengths) {
  CAPTURE(stack.text);
  const ModelProto model = along_time(stack.text, "T", stack.constants);
  const int64_t multiple = unchecked(model, streaming()).report.stream.value_or(StreamReport()).multiple;
  Options options = in_a_random_form();
  if (options.dims.contains("T")) options.dims["T"] = multiple * between(1, 3);
  const Converted result = checked(model, streaming("T", options));
  const StreamReport stream = result.report.stream.value_or(StreamReport());
  const Ints chunks = options.dims.contains("T") ? Ints{options.dims["T"]} : Ints{multiple, 4 * multiple, 2 * multiple};
  const int64_t divisor = stream.length ? stream.length_multiple : chunks[0];
  for (const int64_t about : lengths) {
    const int64_t steps = ((about + divisor - 1) / divisor * divisor) + stream.length_remainder;
    CAPTURE(steps);
    const NamedTensors feeds{{"X", normal({2, 4, steps})}};
    check_close(in_chunks(result, feeds, chunks), tensors_in(run_lists(model, feeds, Optimization::none)), 2e-4);
  }
}

TEST_CASE("a random stack that may read ahead gives in chunks what it gives whole, wherever the sequence ends") {
  for (int round = 0; round < cases(100); ++round) {
    Stack stack;
    std::string y = chance(0.2) ? stack.normalized("X") : "X";
    for (int64_t layers = between(1, 4); layers > 0; --layers) y = stack.any(y, layers % 2 == 1);
    stack.text += fmt::format("Y = Identity ({})", chance(0.4) ? stack.summary(y) : y);
    check_at_lengths(stack, {between(130, 140), between(141, 150)});
  }
}

TEST_CASE("a sequence may be shorter than the delay") {
  for (int round = 0; round < cases(40); ++round) {
    Stack stack;
    std::string y = chance(0.2) ? stack.normalized("X") : "X";
    for (int64_t layers = between(2, 4); layers > 0; --layers) y = stack.centred(y);
    stack.text += fmt::format("Y = Identity ({})", chance(0.4) ? stack.summary(y) : y);
    check_at_lengths(stack, {1, between(2, 6)});
  }
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
