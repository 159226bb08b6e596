#pragma once

#include "src/stream/states.hpp"

namespace scanify::stream {

/// One end of a sequence, or both.
struct Ends {
  bool start = false;
  bool end = false;
};

/// Makes a list of the elements, with so many axes of size 1 after it. It then broadcasts along an axis that has as
/// many.
Value with_later_axes(const Value& list, int64_t later_axes, NodeFactory& f);
/// A float32 mask in this type. For booleans, true stands for 1.
Value mask_as(Type type, const Value& mask, NodeFactory& f);
/// Whether runtimes multiply values of this type by a mask. The others need a Where.
inline bool can_multiply(Type type) { return is_floating(type) || type == Type::int32 || type == Type::int64; }

/// Tells the steps of a sequence from those outside it, with nothing but floats. The input `present` is brought to the
/// sequence's rate, and delayed as the sequence is by a history, whose zeros then mark the start.
class Masks {
 public:
  Masks(NodeFactory& f, Lengths& lengths, States& states) : f_(f), lengths_(lengths), states_(states) {}

  /// Gives it the input that has 1 for each step of the sequence and 0 for each after its end.
  void set_present(const Value& present) { present_ = present; }

  /// Leaves out an end at which no chunk has steps outside the sequence.
  Ends open_ends(const Sequence& sequence, Ends ends) const;
  /// A float32 list with 0 for each step of the chunk that is outside the sequence at these ends, and 1 for each that
  /// is inside. It is absent if no end is open. For the end, `lead` must not pass the sequence's extra steps.
  Value inside(const Sequence& sequence, Ends ends);
  /// The same as a tensor of this type, which broadcasts against the chunk.
  Value inside_as(Type type, const Sequence& sequence, Ends ends);

 private:
  /// The lists at one rate, and with one way of rounding the length, before they are delayed.
  struct Undelayed {
    Value present;
    Value absent;
  };

  Value delayed(const Value& list, int64_t rate, int64_t steps);
  Value ones(int64_t rate);
  const Undelayed& at_the_rate_of(const Sequence& sequence);
  Value computed(const Sequence& sequence, Ends ends);

  NodeFactory& f_;
  Lengths& lengths_;
  States& states_;
  Value present_;
  std::map<int64_t, Value> ones_by_rate_;
  BySize<Undelayed> by_length_without_extra_steps_;
  BySize<std::map<std::tuple<int64_t, bool, bool>, Value>> by_length_lead_and_ends_;
  std::map<std::tuple<std::string, Type, int64_t>, Value> by_list_type_and_later_axes_;
};

}  // namespace scanify::stream
