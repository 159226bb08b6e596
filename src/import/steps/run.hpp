// What the search for unrolled steps finds.

#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "onnx_rewrite/expressions/expressions.hpp"
#include "src/common.hpp"

namespace scanify::steps {

/// Fewer copies of a computation are left as they are.
inline constexpr int64_t kFewestSteps = 4;

/// What a run iterates over: a value of the graph, or a value of an earlier run in all its steps.
struct Source {
  ExpressionId whole = kNoExpression;
  int64_t axis = 0;
  int64_t width = 1;  // Each step takes this many places along the axis.
  int run = -1;
  int value = -1;

  bool is_a_run() const { return run >= 0; }
  bool operator==(const Source&) const = default;
};

struct Place {
  Source source;
  int64_t index = 0;
};

/// Step t takes the place `first + t * stride` of the source.
struct Read {
  Source source;
  int64_t first = 0;
  int64_t stride = 1;
  /// If the first step's place lies outside the source, as for `x[t - 1]`, it takes this.
  ExpressionId padding = kNoExpression;

  Place at(int64_t step) const { return {source, first + (step * stride)}; }
};

/// It is either the same in all steps, or a value of this step or of an earlier one.
struct Operand {
  ExpressionId shared = kNoExpression;
  int value = -1;
  int64_t delay = 0;

  bool varies() const { return value >= 0; }
};

/// A value that each step has.
struct StepValue {
  ExpressionId example = kNoExpression;  // What it is in one of the steps. That tells its computation and its shape.
  std::vector<Operand> operands;
  std::optional<Read> read;
  bool is_a_copy = false;  // It equals its only operand, and so holds a value for one more step.

  ExpressionId initial = kNoExpression;  // If the next step reads the value, the first step reads this.
  ExpressionIds in_steps;
};

using Step = std::vector<StepValue>;

/// The copies of one computation. Its expressions are made by computing the step from `initial` on, so a Scan of the
/// step gives just them. The search for the step can therefore miss a run, but cannot make a result wrong.
struct Run {
  Step values;  // Each comes after those that it reads in the same step. No delay is above 1.
  int64_t steps = 0;
  bool is_recurrent = false;  // Otherwise its steps do not depend on each other, and a join collects them.
};

/// A Concat or a chain of scatters, whose pieces are in part the steps of runs.
struct Join {
  struct Piece {
    ExpressionId single = kNoExpression;
    int run = -1;  // Otherwise the piece is this value of a run, in all its steps.
    int value = -1;
  };

  int64_t axis = 0;
  std::vector<Piece> pieces;
};

/// All that was found in a graph.
struct Runs {
  Expressions& expressions;
  std::vector<Run> all;  // A run reads only earlier ones.
  /// The expressions that a recurrent run can take the place of. None of them is needed to start that run.
  std::unordered_map<ExpressionId, Place> places;
  std::map<ExpressionId, Join> joins;

  /// It gives nothing unless the expression is a value of a run, or a part of something.
  std::optional<Place> place_of(ExpressionId id) const;
  /// The number of places at which a step may start to read.
  int64_t size_of(const Source& source) const;
  bool contains(const Place& place) const { return 0 <= place.index && place.index < size_of(place.source); }
  /// It is `kNoExpression` if the place lies outside its source.
  ExpressionId at(const Place& place) const;
};

/// For each value, whether the next step reads it.
std::vector<bool> read_by_next_step(const Step& step);

/// For each value, whether it depends on a value that depends on itself.
std::vector<bool> recurrent_values(const Step& step);

}  // namespace scanify::steps
