#pragma once

#include "src/stream/lengths.hpp"

namespace scanify::stream {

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
  States(NodeFactory& f, Lengths& lengths, Sizes input_sizes, bool may_use_where);

  /// `start` broadcasts to the shape, and is absent for zeros. `keep` must follow.
  Carried carry(const std::string& owner, const std::string& name, const Fact& fact, const Value& start = {});
  void keep(const Carried& carried, const Value& after);

  /// The chunk, with this many steps before it. Readers of one chunk share one history, as long as the longest needs.
  Value with_history(const std::string& owner, const Sequence& sequence, int64_t steps);

  /// The units that the histories hold, all together.
  int64_t reach() const;

  /// Ends the work. Some of the states may turn out to be unused.
  const std::vector<State>& finish();

 private:
  struct History {
    std::string owner;
    Sequence sequence;
    std::map<int64_t, Value> readers;  // The key is the number of steps that a reader needs.
  };

  /// The shape with each size such as 4 * N as two axes. It gives nothing if the caller could still not tell a size.
  std::optional<Sizes> shape_in_input_dims(const Sizes& shape) const;
  /// 0 in the first call and 1 in the others, as a list of one.
  Value started();
  /// The state, or `start` in the first call.
  Value select_start_on_first_call(const Value& state, const Value& start);
  Value start_of(const Sequence& sequence, int64_t steps);
  void build(const History& history);

  NodeFactory& f_;
  Lengths& lengths_;
  Sizes input_sizes_;
  bool may_use_where_;
  std::vector<State> states_;
  std::vector<History> histories_;
  std::map<std::pair<std::string, std::string>, size_t> history_by_chunk_and_prefix_;
  Value started_;
};

}  // namespace scanify::stream
