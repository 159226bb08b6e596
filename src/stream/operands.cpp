#include "src/stream/operands.hpp"

#include <algorithm>

#include "onnx_rewrite/tensor/arithmetic.hpp"

#include "src/advice/flags.hpp"

namespace scanify::stream {
namespace {

/// The place of the operand whose timing the others take: the one that lags most. A repeating one fits any timing.
int slowest_operand(StreamedNode& op, const std::vector<std::optional<int64_t>>& axes) {
  int slowest = -1;
  const auto order = [&](int at) { return std::pair(op.sequence(at)->repeats, op.sequence(at)->lead); };
  for (int at = 0; at < std::ssize(axes); ++at) {
    if (!axes[at] || op.sequence(at) == nullptr) continue;
    if (op.sequence(at)->axis != axes[at]) fail("it pairs each step with every other one");
    if (slowest < 0 || order(at) < order(slowest)) slowest = at;
  }
  if (slowest < 0) fail("it reads all steps at once");
  return slowest;
}

/// An operand that follows from the first steps must be final when the first step of the result is computed.
Sequence behind_first_steps(const StreamedNode& op, Sequence timing) {
  for (const std::string& name : op.node.input()) {
    const int64_t units = units_to_wait_for(name, op.flow);
    if (units > 0) timing.lead = std::min(timing.lead, (1 - units) * timing.rate);
  }
  return timing;
}

[[noreturn]] void refuse_for_its_length(const std::string& name, int64_t axis, const GraphProto& main) {
  const bool is_an_input = std::ranges::count(main.input(), name, &ValueInfoProto::name) > 0;
  fail("{} does not follow the sequence's length; if it comes from an input that runs along time, {}", quote(name),
       is_an_input ? "add " + flag_text("stream", fmt::format("{}={}", name, axis)) : "--stream that too");
}

}  // namespace

int64_t units_to_wait_for(const std::string& name, const Flow& flow) {
  const SoFar* so_far = flow.so_far(name);
  return so_far != nullptr ? so_far->final_after.value_or(0) : 0;
}

Sequences in_step(StreamedNode& op, const std::vector<std::optional<int64_t>>& axes) {
  const int slowest = slowest_operand(op, axes);
  Sequence timing = behind_first_steps(op, *op.sequence(slowest));

  Sequences operands;
  for (int at = 0; at < std::ssize(axes); ++at) {
    const std::string& name = input_of(op.node, at);
    if (!axes[at] || name.empty()) continue;
    timing.axis = axes[at].value_or(0);
    const Sequence* own = op.sequence(at);
    if (own == nullptr) {
      if (units_to_wait_for(name, op.flow) == 0) op.require_steady(name);
      if (op.fact(at).dim(timing.axis) == 1) continue;
      refuse_for_its_length(name, timing.axis, op.flow.whole.editor().graph());
    }
    if (!has_size(op, timing, own->whole_size())) {
      fail("{} and {} differ in length", quote(name), quote(op.node.input(slowest)));
    }
    const bool can_follow = own->repeats && own->is_folded() ? own->lead == timing.lead : own->lead >= timing.lead;
    if (own->outer == timing.outer && own->inner == timing.inner && can_follow) {
      operands[at] = delayed(op, *own, timing.lead);
    } else if (own->repeats && timing.lead <= 0 && own->size_for(own->rate) == timing.size_for(timing.rate)) {
      // Its chunk has the right size already, and equal steps are in any order.
      operands[at] = timing;
      operands[at].chunk = own->chunk;
      operands[at].repeats = true;
      operands[at].is_finite = own->is_finite;
    } else if (own->repeats) {
      operands[at] = repeated(op, op.f.slice(op.f.value(own->chunk), own->axis, 0, 1), timing);
    } else {
      fail("{} and {} hold time and a batch in different orders", quote(name), quote(op.node.input(slowest)));
    }
  }
  return operands;
}

std::map<int, Value> chunks_of(StreamedNode& op, const Sequences& operands) {
  std::map<int, Value> values;
  for (const auto& [place, sequence] : operands) values[place] = op.f.value(sequence.chunk);
  return values;
}

std::map<int, Value> prefixes_of(StreamedNode& op, const Sequences& operands) {
  std::map<int, Value> values;
  for (const auto& [place, sequence] : operands) values[place] = op.f.value(sequence.prefix);
  return values;
}

}  // namespace scanify::stream
