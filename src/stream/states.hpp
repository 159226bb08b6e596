#pragma once

#include "src/stream/lengths.hpp"
#include "src/stream/own_states.hpp"

namespace scanify::stream {

/// Infinity where the mask is 1, and its negative where the mask is 0. It is not `(mask - 0.5) * inf`, which OpenVINO
/// multiplies out to NaN.
Value signed_infinity(const Value& mask, Type type, NodeFactory& f);

/// What is carried from one call to the next. The caller starts every state at zeros. One that must start otherwise
/// takes its start in the first call, which one more state tells from the others.
class States {
 public:
  struct State {
    std::string owner;  // The label of the node that needs it.
    std::string name;
    Fact fact;  // The caller sees it in this shape.
    Value input;
    Value output;
    bool is_regrouped = false;  // The model reads it in another shape.
  };

  /// A state, as this call finds it.
  struct Carried {
    size_t index = 0;
    Value before;
  };

  /// `input_sizes` are the dynamic dimensions that the caller knows by name.
  States(NodeFactory& f, Lengths& lengths, const OwnStates& own, Sizes input_sizes);

  /// `start` broadcasts to the shape, and is absent for zeros. `keep` must follow.
  Carried carry(const std::string& owner, const std::string& name, const Fact& fact, const Value& start = {});
  void keep(const Carried& carried, const Value& after);

  /// What a history is called in the report.
  struct Label {
    std::string owner;
    std::string name = "history";
  };
  /// The chunk with `before` steps before it, or without its first steps if that is negative, and without its last
  /// `dropped` steps.
  struct Span {
    int64_t before = 0;
    int64_t dropped = 0;

    auto operator<=>(const Span&) const = default;
  };
  /// Readers of one chunk share one history, as long as the longest needs.
  Value with_history(const Label& label, const Sequence& sequence, Span span);

  /// The last steps of the sequence's prefix, with zeros before them if it is shorter. It is absent if there is none.
  Value end_of_prefix(const Sequence& sequence, int64_t steps);

  /// Adds a history of this many steps, at this rate, to the reach.
  void count_history(int64_t steps, int64_t rate) { reach_ = std::min(reach_ + ceil_div(steps, rate), kMaxSteps); }
  /// The units that the histories hold, all together, once the work has ended.
  int64_t reach() const { return reach_; }

  /// Ends the work. Some of the states may turn out to be unused.
  const std::vector<State>& finish();

 private:
  struct History {
    Label label;
    Sequence sequence;
    std::map<Span, Value> readers;

    int64_t steps() const { return readers.rbegin()->first.before; }
  };

  /// The shape with each size such as 4 * N as two axes. It gives nothing if the caller could still not tell a size.
  std::optional<Sizes> shape_in_input_dims(const Sizes& shape) const;
  /// 0 in the first call and 1 in the others, as a list of one.
  Value started();
  /// The state, or `start` in the first call. Unless the state has its shape then, it is broadcast to that of `start`.
  Value select_start_on_first_call(const Value& state, const Value& start, bool has_its_shape);
  /// Cuts the span out of steps that have `before` steps before the chunk.
  Value cut(const Value& steps, int64_t axis, int64_t before, Span span);
  void build(const History& history);

  NodeFactory& f_;
  Lengths& lengths_;
  const OwnStates& own_;
  Sizes input_sizes_;
  std::vector<State> states_;
  std::vector<History> histories_;
  std::map<std::pair<std::string, std::string>, size_t> history_by_chunk_and_prefix_;
  Value started_;
  int64_t reach_ = 0;
};

}  // namespace scanify::stream
