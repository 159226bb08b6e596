// Finds what one step computes, by comparing it with the step before.

#include <algorithm>
#include <functional>

#include "src/import/steps/search.hpp"

namespace scanify::steps {
namespace {

/// Walks back from two expressions side by side, from the largest id down. An expression that has come up on the
/// earlier side is a known value of an earlier step. Any other is a new value of this step.
class StepComparison {
 public:
  explicit StepComparison(const Runs& runs) : runs_(runs), expressions_(runs.expressions) {}

  std::optional<Pattern> run(ExpressionId later, ExpressionId earlier, int64_t& work) {
    pending_[later] = {earlier, true};
    for (open_ = 1; open_ > 0; ++work) {
      const auto next = pending_.extract(pending_.begin());
      open_ -= next.mapped().is_read_by_this_step ? 1 : 0;
      if (!visit(next.key(), next.mapped())) return std::nullopt;
    }
    return in_order();
  }

 private:
  struct Pair {
    ExpressionId earlier = kNoExpression;
    bool is_read_by_this_step = false;
  };

  std::optional<Read> as_read(ExpressionId later, ExpressionId earlier) const {
    const std::optional<Place> now = runs_.place_of(later);
    const std::optional<Place> before = runs_.place_of(earlier);
    if (!now || !before || now->source != before->source) return std::nullopt;
    return Read{now->source, now->index, now->index - before->index};
  }

  bool are_alike(ExpressionId later, ExpressionId earlier) const {
    const Expression& a = expressions_[later];
    const Expression& b = expressions_[earlier];
    const auto both_or_none = [](ExpressionId x, ExpressionId y) { return (x < 0) == (y < 0); };
    return !a.operands.empty() && a.computation.number == b.computation.number && a.has_type_and_shape_of(b) &&
           std::ranges::equal(a.operands, b.operands, both_or_none) && !runs_.places.contains(later);
  }

  /// Returns false if the two steps differ.
  bool visit(ExpressionId later, const Pair& pair) {
    const std::optional<Read> read = as_read(later, pair.earlier);
    const bool matches = read || are_alike(later, pair.earlier);
    if (!roles_.contains(later)) {
      if (!pair.is_read_by_this_step) return true;
      if (!matches) return false;
      roles_[later] = {.value = static_cast<int>(values_.size())};
      values_.push_back({.example = later, .read = read});
      earlier_of_values_.push_back(pair.earlier);
    }
    const Operand role = roles_[later];
    if (!matches || role.delay == Pattern::kLongestDelay) return true;
    if (pair.earlier < later) roles_.emplace(pair.earlier, Operand{.value = role.value, .delay = role.delay + 1});
    if (read) return true;
    const ExpressionIds& operands = expressions_[later].operands;
    for (size_t at = 0; at < operands.size(); ++at) {
      const ExpressionId earlier = expressions_[pair.earlier].operands[at];
      if (operands[at] != earlier && !add_pair(operands[at], {earlier, role.delay == 0})) return false;
    }
    return true;
  }

  bool add_pair(ExpressionId later, const Pair& pair) {
    Pair& known = pending_.try_emplace(later, Pair{pair.earlier}).first->second;
    if (!pair.is_read_by_this_step) return true;
    if (known.is_read_by_this_step) return known.earlier == pair.earlier;
    known = pair;
    ++open_;
    return true;
  }

  Pattern in_order() const {
    const int last = static_cast<int>(values_.size()) - 1;
    Pattern pattern{{values_.rbegin(), values_.rend()},
                    {values_.size(), ExpressionIds(Pattern::kLongestDelay + 1, kNoExpression)}};
    for (const auto& [id, role] : roles_) pattern.known[last - role.value][Pattern::kLongestDelay - role.delay] = id;
    for (int at = 0; at <= last; ++at) {
      StepValue& value = pattern.values[at];
      const ExpressionId earlier = earlier_of_values_[last - at];
      pattern.known[at][Pattern::kLongestDelay - 1] = earlier;
      for (size_t place = 0; !value.read && place < expressions_[value.example].operands.size(); ++place) {
        const ExpressionId operand = expressions_[value.example].operands[place];
        const bool is_shared = operand == expressions_[earlier].operands[place];
        value.operands.push_back(
            is_shared ? Operand{.shared = operand}
                      : Operand{.value = last - roles_.at(operand).value, .delay = roles_.at(operand).delay});
      }
    }
    return pattern;
  }

  const Runs& runs_;
  const Expressions& expressions_;
  std::map<ExpressionId, Pair, std::greater<>> pending_;
  int open_ = 0;  // This many of those are read by this step.
  std::unordered_map<ExpressionId, Operand> roles_;
  Step values_;
  ExpressionIds earlier_of_values_;
};

}  // namespace

int64_t Pattern::last_step_of(int value) const {
  int64_t step = 0;
  while (at(value, step + 1) != kNoExpression) ++step;
  return step;
}

std::optional<Pattern> compare_steps(ExpressionId later, ExpressionId earlier, const Runs& runs, int64_t& work) {
  return later != earlier ? StepComparison(runs).run(later, earlier, work) : std::nullopt;
}

ExpressionIds next_step_in_graph(const Pattern& pattern, int64_t step, const Runs& runs) {
  ExpressionIds now;
  for (const StepValue& value : pattern.values) {
    ExpressionIds operands;
    bool has_all = true;
    for (const Operand& operand : value.operands) {
      if (!operand.varies()) {
        operands.push_back(operand.shared);
        continue;
      }
      operands.push_back(operand.delay == 0 ? now[operand.value] : pattern.at(operand.value, step - operand.delay));
      has_all = has_all && operands.back() != kNoExpression;
    }
    ExpressionId id = value.read ? runs.at(required(value.read).at(step)) : kNoExpression;
    if (!value.read && has_all) id = runs.expressions.apply(value.example, operands);
    now.push_back(runs.expressions.is_in_graph(id) ? id : kNoExpression);
  }
  return now;
}

}  // namespace scanify::steps
