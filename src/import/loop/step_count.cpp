#include "src/import/loop/step_count.hpp"

#include <algorithm>
#include <limits>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"

namespace scanify {
namespace {

/// Exporters write this, or more, for "no limit".
constexpr int64_t kNoLimit = std::numeric_limits<int32_t>::max();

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
  /// With no condition as an input, the specification ignores the body's, and ONNX Runtime obeys it.
  bool is_obeyed_by_all = true;
};

using Comparisons = std::vector<Comparison>;

Declined may_stop_on_data() {
  return decline("its condition is more than counters against fixed bounds, so it may stop on data");
}

std::optional<Comparison> comparison_of(const NodeProto& node, Scope& scope) {
  const bool is_negated = is_op(node, "Not");
  const NodeProto* test = is_negated ? scope.producer(input_of(node, 0)) : &node;
  if (test == nullptr || !is_any_op(*test, {"Less", "LessOrEqual", "Greater", "GreaterOrEqual"})) return std::nullopt;
  const int low = test->op_type().starts_with("Less") != is_negated ? 0 : 1;
  return Comparison{input_of(*test, low), input_of(*test, 1 - low),
                    test->op_type().ends_with("Equal") != is_negated ? 1 : 0};
}

/// The comparisons that must all hold for the condition to.
OrDeclined<Comparisons> comparisons_in(const std::string& condition, const std::string& known_true, Scope& scope) {
  Comparisons comparisons;
  NameSet seen{"", known_true};
  for (std::vector<std::string> pending{condition}; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(name).second) continue;
    const Size value = whole_number(name, scope);
    if (value == 0) return decline("its condition is never true");
    if (value == 1) continue;
    const NodeProto* node = scope.producer(name);
    if (node == nullptr) return may_stop_on_data();
    if (is_op(*node, "And")) {
      pending.insert(pending.end(), node->input().begin(), node->input().end());
    } else if (keeps_elements_in_order(*node)) {
      pending.push_back(input_of(*node, 0));
    } else if (const std::optional<Comparison> comparison = comparison_of(*node, scope)) {
      comparisons.push_back(*comparison);
    } else {
      return may_stop_on_data();
    }
  }
  return comparisons;
}

Obstacle prove_it_starts(const std::string& condition, const Size& length, Scope& scope) {
  const OrDeclined<Comparisons> comparisons = comparisons_in(condition, "", scope);
  if (!comparisons) return comparisons.declined();
  for (const auto& [low_name, high_name, slack] : *comparisons) {
    const Size low = whole_number(low_name, scope);
    const Size high = whole_number(high_name, scope);
    const Size least = is_symbolic(high) && high == length ? 1 : high;
    if (!all_known({low, least}) || (slack == 0 ? low.number() >= least.number() : low.number() > least.number())) {
      return decline("it may not start at all");
    }
  }
  return std::nullopt;
}

/// The trip count, and each comparison in the body: step t is followed by another if t + offset < bound + slack.
OrDeclined<std::vector<Limit>> limits_of(const LoopControl& control, const Counters& counters, Scope& scope) {
  const OrDeclined<Comparisons> comparisons =
      comparisons_in(control.outgoing_condition, control.incoming_condition, scope);
  if (!comparisons) return comparisons.declined();
  std::vector<Limit> limits;
  if (!control.trip_count.empty()) limits.push_back({whole_number(control.trip_count, scope)});
  for (const auto& [low, high, slack] : *comparisons) {
    const auto counter = counters.find(low);
    if (counter == counters.end()) return may_stop_on_data();
    limits.push_back({whole_number(high, scope), slack - counter->second + 1, !control.entry_condition.empty()});
  }
  return limits;
}

int64_t steps_within(const Limit& limit) { return std::clamp(limit.bound.number(), -kNoLimit, kNoLimit) + limit.extra; }

/// How many more steps than `length` the limit allows. Declines if it may allow fewer.
OrDeclined<int64_t> spare_steps(const Limit& limit, const Size& length) {
  if (limit.bound.if_known() >= kNoLimit && length.if_known() < kNoLimit / 2) return kNoLimit;
  if (is_symbolic(length) && limit.bound == length && limit.extra >= 0) return limit.extra;
  if (!all_known({limit.bound, length})) {
    return decline("its number of steps may differ from the length of what it iterates over");
  }
  if (steps_within(limit) < length.number()) return decline("it stops before the last of {} steps", length.number());
  return steps_within(limit) - length.number();
}

}  // namespace

Obstacle prove_step_count(const LoopControl& control, const Size& length, const Counters& counters, Scope& body) {
  if (length == 0) return decline("it iterates over an empty tensor");
  if (Obstacle obstacle = prove_it_starts(control.entry_condition, length, body)) return obstacle;
  const OrDeclined<std::vector<Limit>> limits = limits_of(control, counters, body);
  if (!limits) return limits.declined();
  bool ends = false;
  for (const Limit& limit : *limits) {
    const OrDeclined<int64_t> spare = spare_steps(limit, length);
    if (!spare) return spare.declined();
    ends = ends || (*spare == 0 && limit.is_obeyed_by_all);
  }
  if (!ends) return decline("nothing stops it at the end of what it iterates over");
  return std::nullopt;
}

std::optional<int64_t> fixed_step_count(const LoopControl& control, const Counters& counters, Scope& body) {
  const OrDeclined<std::vector<Limit>> limits = limits_of(control, counters, body);
  if (!limits) return std::nullopt;
  int64_t count = kNoLimit;
  for (const Limit& limit : *limits) {
    if (is_known(limit.bound)) count = std::min(count, steps_within(limit));
  }
  const bool is_proved = 0 < count && count < kNoLimit / 2 && !prove_step_count(control, count, counters, body);
  return is_proved ? std::optional(count) : std::nullopt;
}

std::set<std::string> symbolic_bounds(const LoopControl& control, Scope& body) {
  std::set<std::string> bounds{control.trip_count};
  for (const std::string& condition : {control.entry_condition, control.outgoing_condition}) {
    const OrDeclined<Comparisons> comparisons = comparisons_in(condition, control.incoming_condition, body);
    for (const Comparison& comparison : *comparisons) bounds.insert(comparison.high);
  }
  std::erase_if(bounds, [&](const std::string& name) { return !is_symbolic(whole_number(name, body)); });
  return bounds;
}

}  // namespace scanify
