// A cycle does not show where one step ends and the next begins. Each choice has other states, and all are right.

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>

#include "src/import/steps/search.hpp"

namespace scanify::steps {
namespace {

/// For each value, the step of the pattern in which it belongs to the last step of the run.
using Shifts = std::vector<std::optional<int64_t>>;

/// Calls `improve` for each operand that varies, until it returns false for all.
void until_stable(const Step& step, const std::function<bool(int, const Operand&)>& improve) {
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    // Going both ways settles a chain of any length in one round.
    for (int turn = 0, size = static_cast<int>(step.size()); turn < 2 * size; ++turn) {
      const int reader = turn < size ? turn : (2 * size) - 1 - turn;
      for (const Operand& operand : step[reader].operands) {
        if (operand.varies() && improve(reader, operand)) has_changed = true;
      }
    }
  }
}

/// Gives each value that has no shift yet the latest step in which it is read.
Ints completed(const Step& step, const Shifts& given) {
  Shifts shifts = given;
  until_stable(step, [&](int reader, const Operand& operand) {
    const std::optional<int64_t> own = shifts[reader];
    if (given[operand.value] || !own || shifts[operand.value] >= *own - operand.delay) return false;
    shifts[operand.value] = *own - operand.delay;
    return true;
  });
  Ints all;
  for (const std::optional<int64_t>& shift : shifts) all.push_back(shift.value_or(0));
  return all;
}

/// A Scan's state lasts for one step, so a longer delay goes through copies.
bool shorten_delays(Cut& cut, const std::function<ExpressionId(int, int64_t)>& steps_ago) {
  std::map<int, int> copies;
  for (size_t reader = 0, count = cut.values.size(); reader < count; ++reader) {
    for (size_t at = 0; at < cut.values[reader].operands.size(); ++at) {
      Operand operand = cut.values[reader].operands[at];
      const int original = operand.value;
      for (int64_t age = 1; operand.delay > 1; ++age, --operand.delay) {
        const auto [copy, is_new] = copies.emplace(operand.value, static_cast<int>(cut.values.size()));
        if (is_new) {
          cut.values.push_back({.example = cut.values[original].example,
                                .operands = {{.value = operand.value, .delay = 1}},
                                .is_a_copy = true});
          if (cut.now.emplace_back(steps_ago(original, age)) == kNoExpression) return false;
        }
        operand.value = copy->second;
      }
      cut.values[reader].operands[at] = operand;
    }
  }
  return true;
}

std::optional<Cut> cut_with(const Pattern& pattern, const Shifts& given) {
  Ints shifts = completed(pattern.values, given);
  // The graph may lack some values of the last step, so step 0 is the last one that it has whole.
  Cut cut;
  for (int value = 0; value < std::ssize(shifts); ++value) {
    cut.steps_after = std::max(cut.steps_after, shifts[value] - pattern.last_step_of(value));
  }
  for (int64_t& shift : shifts) shift -= cut.steps_after;

  std::vector<int> order(shifts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int value) { return pattern.at(value, shifts[value]); });
  std::vector<int> places(order.size());
  for (int place = 0; place < std::ssize(order); ++place) places[order[place]] = place;
  for (const int old : order) {
    StepValue& value = cut.values.emplace_back(pattern.values[old]);
    if (cut.now.emplace_back(pattern.at(old, shifts[old])) == kNoExpression) return std::nullopt;
    if (value.read) value.read->first = value.read->at(shifts[old]).index;
    for (Operand& operand : value.operands) {
      if (!operand.varies()) continue;
      operand.delay += shifts[operand.value] - shifts[old];
      operand.value = places[operand.value];
      if (operand.delay < 0 || (operand.delay == 0 && operand.value >= places[old])) return std::nullopt;
    }
  }
  const auto steps_ago = [&](int value, int64_t age) { return pattern.at(order[value], shifts[order[value]] - age); };
  return shorten_delays(cut, steps_ago) ? std::optional(cut) : std::nullopt;
}

}  // namespace

std::vector<bool> on_cycle_of_last(const Step& step) {
  std::vector<bool> is_reached(step.size());
  until_stable(step, [&](int reader, const Operand& operand) {
    const bool reads_the_last = is_reached[operand.value] || operand.value + 1 == std::ssize(step);
    if (is_reached[reader] || !reads_the_last) return false;
    is_reached[reader] = true;
    return true;
  });
  return is_reached;
}

std::optional<Cut> latest_cut(const Pattern& pattern) {
  const std::vector<bool> is_on_cycle = on_cycle_of_last(pattern.values);
  Shifts shifts(pattern.values.size());
  for (int value = 0; value < std::ssize(shifts); ++value) {
    if (is_on_cycle[value]) shifts[value] = pattern.last_step_of(value);
  }
  return cut_with(pattern, shifts);
}

std::optional<Cut> earliest_cut(const Pattern& pattern, const Runs& runs) {
  // The reads line up at the ends of their sources.
  Shifts shifts(pattern.values.size());
  for (size_t value = 0; value < shifts.size(); ++value) {
    if (const std::optional<Read>& read = pattern.values[value].read) {
      const int64_t room = read->stride > 0 ? runs.size_of(read->source) - 1 - read->first : read->first;
      shifts[value] = room / std::abs(read->stride);
    }
  }
  until_stable(pattern.values, [&](int reader, const Operand& operand) {
    const std::optional<int64_t> own = shifts[operand.value];
    if (!own || (shifts[reader] && shifts[reader] <= *own + operand.delay)) return false;
    shifts[reader] = *own + operand.delay;
    return true;
  });
  if (!shifts.back()) return std::nullopt;

  // The run ends where the graph's cycle does.
  const std::vector<bool> is_on_cycle = on_cycle_of_last(pattern.values);
  int64_t excess = std::numeric_limits<int64_t>::max();
  for (int value = 0; value < std::ssize(shifts); ++value) {
    if (is_on_cycle[value]) excess = std::min(excess, shifts[value].value_or(0) - pattern.last_step_of(value));
  }
  for (size_t value = 0; value < shifts.size(); ++value) {
    shifts[value] = is_on_cycle[value] ? std::optional(shifts[value].value_or(0) - excess) : std::nullopt;
  }
  return cut_with(pattern, shifts);
}

std::optional<Cut> cut_at_last_value(const Pattern& pattern) {
  Shifts shifts(pattern.values.size());
  shifts.back() = pattern.last_step_of(static_cast<int>(shifts.size()) - 1);
  return cut_with(pattern, shifts);
}

}  // namespace scanify::steps
