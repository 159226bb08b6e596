#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/stream/states.hpp"
#include "src/stream/time_axes.hpp"

namespace scanify::stream {

/// Thrown when a stride does not divide a chunk of one unit. The pass then starts again with a unit this many times as
/// long.
struct UnitTooShort : std::exception {
  explicit UnitTooShort(int64_t factor) : factor(factor) {}
  int64_t factor;
};

/// Throws that unless the divisor divides a rate.
void require_multiple(int64_t rate, int64_t divisor);

/// How time flows through the main graph, as far as it has been followed, and the nodes that compute a chunk. Those
/// are built aside, so the graph still computes the whole.
struct Flow {
  /// `unit` is in steps of the inputs.
  Flow(Editor& editor, const TimeAxes& time, int64_t unit, bool may_use_where);

  /// It is null if the value is not a sequence.
  const Sequence* sequence(const std::string& name) const;
  const SoFar* so_far(const std::string& name) const;
  bool is_steady(const std::string& name) const { return sequence(name) == nullptr && so_far(name) == nullptr; }
  /// Gives what holds for the whole value. For a sequence it has the length as an expression, even one such as `K - 2`.
  Fact fact(const std::string& name);

  /// Makes the sequence the value of this name.
  void define(const std::string& name, const Sequence& sequence);

  /// Says that a value needs `steps` of the sequence more than the chunks have given.
  std::string look_ahead(const Sequence& sequence, int64_t steps) const;

  int64_t unit;
  int64_t least_units = 1;  // A chunk has at least this many.
  Graph whole;              // The model as it computes the whole sequence.
  NodeFactory f;
  Lengths lengths;
  States states;
  Value position;  // The units before this chunk, as a list of one.

  std::unordered_map<std::string, Sequence> sequences;
  std::unordered_map<std::string, SoFar> so_far_values;
};

}  // namespace scanify::stream
