// The steps of the search for unrolled steps.

#pragma once

#include <span>

#include "src/import/steps/run.hpp"

namespace scanify::steps {

/// A step, and what its values are in the steps around one of them. Steps are counted from that one.
struct Pattern {
  /// A value may be read this many steps later.
  static constexpr int64_t kLongestDelay = 4;

  Step values;
  std::vector<ExpressionIds> known;  // For each value, from step `-kLongestDelay` on.

  /// It is `kNoExpression` unless the graph is known to have the value in that step.
  ExpressionId at(int value, int64_t step) const {
    const int64_t index = step + kLongestDelay;
    return 0 <= index && index < std::ssize(known[value]) ? known[value][index] : kNoExpression;
  }
  int64_t last_step_of(int value) const;
};

/// A step with one choice of where it starts, and what its values are in step 0.
struct Cut {
  Step values;
  ExpressionIds now;
  int64_t steps_after = 0;
};

// ---- pattern.cpp

/// Compares two expressions as one value in two successive steps. The last value of the result is that one. Adds the
/// number of comparisons to `work`.
std::optional<Pattern> compare_steps(ExpressionId later, ExpressionId earlier, const Runs& runs, int64_t& work);

/// Looks for the next step in the graph, and returns what it has of it.
ExpressionIds next_step_in_graph(const Pattern& pattern, int64_t step, const Runs& runs);

// ---- cuts.cpp

/// For each value, whether the last value reaches it. Since each reaches the last one, these lie on its cycles.
std::vector<bool> on_cycle_of_last(const Step& step);

/// Each value goes into the latest step that can have it. This gives the cell as it was written, with h as its state.
std::optional<Cut> latest_cut(const Pattern& pattern);

/// Each value goes into the earliest step that can have it. What the exporter has computed from a constant first state
/// is then a first state too.
std::optional<Cut> earliest_cut(const Pattern& pattern, const Runs& runs);

/// The step that ends with the last value, for a pattern with no cycle.
std::optional<Cut> cut_at_last_value(const Pattern& pattern);

// ---- follow.cpp

/// Goes back to the first step that the graph has, and computes all steps from there. If `earlier_results` is given,
/// the run goes back only as far as its value `result` is these, from the last of them to the first.
std::optional<Run> follow(Cut cut, const Runs& runs, int result = -1,
                          std::span<const ExpressionId> earlier_results = {});

/// Adds one step to a run that stops just short of its sources' end, because nobody read the last update.
void add_dropped_step(Run& run, const Runs& runs);

// ---- find_runs.cpp

/// With `covers_first_step`, a run takes its first step in even if it then has other states than the cell.
Runs find_runs(Expressions& expressions, bool covers_first_step);

}  // namespace scanify::steps
