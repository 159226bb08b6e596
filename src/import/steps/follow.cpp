// Finds the first step of a run and what that starts from, and then computes the expressions of all its steps.

#include <algorithm>

#include "src/import/steps/search.hpp"

namespace scanify::steps {
namespace {

/// What a step needs beside its sources. Both lists have an entry for each value.
struct StepStart {
  ExpressionIds before;   // What the step before has left.
  ExpressionIds padding;  // What a read takes if its place lies outside its source.
};

ExpressionIds compute_step(const Step& step, int64_t number, const StepStart& start, const Runs& runs) {
  ExpressionIds now;
  for (const StepValue& value : step) {
    if (value.read) {
      const Place place = value.read->at(number);
      now.push_back(runs.contains(place) ? runs.at(place) : start.padding[now.size()]);
      continue;
    }
    ExpressionIds operands;
    for (const Operand& operand : value.operands) {
      operands.push_back(operand.varies() ? (operand.delay > 0 ? start.before : now)[operand.value] : operand.shared);
    }
    now.push_back(value.is_a_copy ? operands[0] : runs.expressions.apply(value.example, operands));
  }
  return now;
}

/// Goes back one step at a time. It guesses what a step starts from, and checks that by computing the step.
class Rewinder {
 public:
  Rewinder(const Step& step, const Runs& runs)
      : step_(step), runs_(runs), expressions_(runs.expressions), is_state_(read_by_next_step(step)) {}

  /// `wanted` has what the step must give for some values.
  std::optional<StepStart> start_of(int64_t number, const ExpressionIds& wanted) const {
    const ExpressionIds none(step_.size(), kNoExpression);
    for (StepStart start : {visible_start(wanted), {none, none}}) {
      if (!fill_with_defaults(start, number)) continue;
      const ExpressionIds now = compute_step(step_, number, start, runs_);
      const auto agrees = [](ExpressionId id, ExpressionId got) { return id == kNoExpression || id == got; };
      if (std::ranges::equal(wanted, now, agrees)) return start;
    }
    return std::nullopt;
  }

 private:
  /// Reads the start off the graph, as far as that has the step's form.
  StepStart visible_start(const ExpressionIds& wanted) const {
    StepStart start{ExpressionIds(step_.size(), kNoExpression), wanted};
    ExpressionIds& now = start.padding;
    for (size_t at = step_.size(); at-- > 0;) {
      const StepValue& value = step_[at];
      const ExpressionIds operands =
          now[at] == kNoExpression || value.read ? ExpressionIds() : operands_in(value, now[at]);
      for (size_t place = 0; place < operands.size(); ++place) {
        const Operand& operand = value.operands[place];
        if (!operand.varies() || operands[place] == kNoExpression) continue;
        ExpressionId& guess = (operand.delay > 0 ? start.before : now)[operand.value];
        const bool fits =
            expressions_[operands[place]].has_type_and_shape_of(expressions_[step_[operand.value].example]);
        if (guess == kNoExpression && fits) guess = operands[place];
      }
    }
    return start;
  }

  /// It gives none unless the expression is computed as the value is.
  ExpressionIds operands_in(const StepValue& value, ExpressionId id) const {
    if (value.is_a_copy) return {id};
    const Expression& example = expressions_[value.example];
    if (example.is(Computation::Kind::unit_axes)) {
      return {expressions_.with_unit_axes(id, required(expressions_[example.operands[0]].fact.shape))};
    }
    const Expression& actual = expressions_[id];
    const bool is_alike =
        actual.computation.number == example.computation.number && actual.operands.size() == example.operands.size();
    return is_alike ? actual.operands : ExpressionIds();
  }

  /// What cannot be seen was most likely zeros, which the exporter has folded away.
  bool fill_with_defaults(StepStart& start, int64_t number) const {
    for (size_t at = 0; at < step_.size(); ++at) {
      const std::optional<Read>& read = step_[at].read;
      const bool is_padded = read && !runs_.contains(read->at(number));
      ExpressionId& padding = start.padding[at];
      if (!is_padded) padding = kNoExpression;
      if (is_padded && padding == kNoExpression && read->source.is_a_run()) {
        padding = runs_.all[read->source.run].values[read->source.value].initial;
      }
      const Fact& fact = expressions_[step_[at].example].fact;
      for (const auto& [id, is_needed] : {std::pair(&padding, is_padded), {&start.before[at], is_state_[at]}}) {
        if (is_needed && *id == kNoExpression) *id = expressions_.zeros(fact);
        if (is_needed && (*id == kNoExpression || !fact.shape || fact.type == Type::unknown)) return false;
      }
    }
    return true;
  }

  const Step& step_;
  const Runs& runs_;
  Expressions& expressions_;
  std::vector<bool> is_state_;
};

void append_step(Run& run, const Runs& runs) {
  StepStart start;
  for (const StepValue& value : run.values) {
    start.before.push_back(run.steps > 0 ? value.in_steps.back() : value.initial);
    start.padding.push_back(value.read ? value.read->padding : kNoExpression);
  }
  const ExpressionIds now = compute_step(run.values, run.steps++, start, runs);
  for (size_t at = 0; at < now.size(); ++at) run.values[at].in_steps.push_back(now[at]);
}

bool has_sources_for(const Step& step, int64_t number, const Runs& runs) {
  return std::ranges::all_of(
      step, [&](const StepValue& value) { return !value.read || runs.contains(value.read->at(number)); });
}

}  // namespace

std::optional<Run> follow(Cut cut, const Runs& runs, int result, std::span<const ExpressionId> earlier_results) {
  const Rewinder rewinder(cut.values, runs);
  std::optional<StepStart> first = rewinder.start_of(0, cut.now);
  if (!first) return std::nullopt;
  int64_t steps_before = 0;
  // Only the first step may be padded.
  while (has_sources_for(cut.values, -steps_before, runs) && steps_before < runs.expressions.graph_size()) {
    ExpressionIds wanted = first->before;
    if (result >= 0) {
      if (steps_before == std::ssize(earlier_results)) break;
      wanted[result] = earlier_results[earlier_results.size() - 1 - steps_before];
    }
    const auto is_computed = [&](ExpressionId id) { return id != kNoExpression && !runs.expressions[id].constant; };
    if (std::ranges::none_of(wanted, is_computed)) break;
    std::optional<StepStart> start = rewinder.start_of(-steps_before - 1, wanted);
    if (!start) break;
    first = std::move(start);
    ++steps_before;
  }

  Run run{std::move(cut.values), 0, result < 0};
  for (size_t at = 0; at < run.values.size(); ++at) {
    StepValue& value = run.values[at];
    value.initial = first->before[at];
    if (!value.read) continue;
    value.read = {value.read->source, value.read->at(-steps_before).index, value.read->stride, first->padding[at]};
  }
  append_step(run, runs);
  while (run.steps <= steps_before + cut.steps_after && has_sources_for(run.values, run.steps, runs)) {
    append_step(run, runs);
  }
  return run;
}

void add_dropped_step(Run& run, const Runs& runs) {
  bool is_step_in_graph = false;
  for (const StepValue& value : run.values) {
    if (!value.read) continue;
    const Place next = value.read->at(run.steps);
    if (!runs.contains(next) || runs.contains(value.read->at(run.steps + 1))) return;
    is_step_in_graph = is_step_in_graph || next.source.is_a_run() || runs.expressions.is_in_graph(runs.at(next));
  }
  if (is_step_in_graph) append_step(run, runs);
}

}  // namespace scanify::steps
