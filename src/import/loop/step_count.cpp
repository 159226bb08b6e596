#include "src/import/loop/step_count.hpp"

#include <algorithm>
#include <limits>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"

namespace scanify {
namespace {

/// Exporters write this, or more, for "no limit".
constexpr int64_t kEndless = std::numeric_limits<int32_t>::max();

/// low < high + slack
struct Comparison {
  std::string low;
  std::string high;
  int64_t slack = 0;
};

/// A number of steps: a number or a symbol, plus a constant.
struct Limit {
  Size bound;
  int64_t extra = 0;
};

[[noreturn]] void fail_on_data() {
  fail("its condition is more than counters against fixed bounds, so it may stop on data");
}

Comparison comparison_of(const NodeProto& node, Scope& scope) {
  const bool is_negated = is_op(node, "Not");
  const NodeProto* test = is_negated ? scope.producer(input_of(node, 0)) : &node;
  if (test == nullptr || !is_any_op(*test, {"Less", "LessOrEqual", "Greater", "GreaterOrEqual"})) fail_on_data();
  const int low = test->op_type().starts_with("Less") != is_negated ? 0 : 1;
  return {input_of(*test, low), input_of(*test, 1 - low), test->op_type().ends_with("Equal") != is_negated ? 1 : 0};
}

/// The comparisons that must all hold for the condition to.
std::vector<Comparison> comparisons_in(const std::string& condition, const std::string& known_true, Scope& scope) {
  std::vector<Comparison> comparisons;
  NameSet seen{"", known_true};
  for (std::vector<std::string> pending{condition}; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(name).second) continue;
    const Size value = whole_number(name, scope);
    if (value == 0) fail("its condition is never true");
    if (value == 1) continue;
    const NodeProto* node = scope.producer(name);
    if (node == nullptr) fail_on_data();
    if (is_op(*node, "And")) {
      pending.insert(pending.end(), node->input().begin(), node->input().end());
    } else if (keeps_elements_in_order(*node)) {
      pending.push_back(input_of(*node, 0));
    } else {
      comparisons.push_back(comparison_of(*node, scope));
    }
  }
  return comparisons;
}

void prove_it_starts(const std::string& condition, const Size& length, Scope& scope) {
  for (const auto& [low_name, high_name, slack] : comparisons_in(condition, "", scope)) {
    const Size low = whole_number(low_name, scope);
    const Size high = whole_number(high_name, scope);
    const Size least = is_symbolic(high) && high == length ? 1 : high;
    if (!is_known(low) || !is_known(least) ||
        (slack == 0 ? low.number() >= least.number() : low.number() > least.number())) {
      fail("it may not start at all");
    }
  }
}

/// The first step is free, and step t is followed by another if t + offset < bound + slack.
std::vector<Limit> limits_in(const LoopControl& control, const Counters& counters, Scope& scope) {
  std::vector<Limit> limits;
  for (const auto& [low, high, slack] : comparisons_in(control.outgoing_condition, control.incoming_condition, scope)) {
    const auto counter = counters.find(low);
    if (counter == counters.end()) fail_on_data();
    limits.push_back({whole_number(high, scope), slack - counter->second + 1});
  }
  return limits;
}

/// How many more steps than `length` the limit allows. Fails if it may allow fewer.
int64_t spare_steps(const Limit& limit, const Size& length) {
  if (limit.bound.if_known() >= kEndless && length.if_known() < kEndless / 2) return kEndless;
  if (is_symbolic(length) && limit.bound == length && limit.extra >= 0) return limit.extra;
  if (!is_known(limit.bound) || !is_known(length)) {
    fail("its number of steps may differ from the length of what it walks");
  }
  const int64_t steps = std::clamp(limit.bound.number(), -kEndless, kEndless) + limit.extra;
  if (steps < length.number()) fail("it stops before the last of {} steps", length.number());
  return steps - length.number();
}

}  // namespace

std::set<std::string> free_bounds(const LoopControl& control, Scope& body) {
  std::set<std::string> bounds{control.trip_count};
  for (const std::string& condition : {control.entry_condition, control.outgoing_condition}) {
    for (const Comparison& test : comparisons_in(condition, control.incoming_condition, body)) bounds.insert(test.high);
  }
  std::erase_if(bounds, [&](const std::string& name) { return !is_symbolic(whole_number(name, body)); });
  return bounds;
}

void prove_step_count(const LoopControl& control, const Size& length, const Counters& counters, Scope& body) {
  if (length == 0) fail("it walks along an empty tensor");
  prove_it_starts(control.entry_condition, length, body);
  bool ends = !control.trip_count.empty() && spare_steps({whole_number(control.trip_count, body)}, length) == 0;
  for (const Limit& limit : limits_in(control, counters, body)) {
    // With no condition as an input, the specification ignores the body's and ONNX Runtime obeys it.
    ends = (spare_steps(limit, length) == 0 && !control.entry_condition.empty()) || ends;
  }
  if (!ends) fail("nothing stops it at the end of what it walks");
}

}  // namespace scanify
