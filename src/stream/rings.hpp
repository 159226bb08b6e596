#pragma once

#include "src/stream/states.hpp"

namespace scanify::stream {

/// A history is copied twice in each call: to join the chunk to it, and to drop its oldest steps. If a call reads
/// little of a long one, those copies are most of its time. Such a history is kept as a ring instead, in which the
/// chunk overwrites the oldest steps. That takes one copy, which a model cannot do without.
class Rings {
 public:
  /// A ring needs chunks of a fixed number of units. Without one, nothing suits a ring.
  Rings(NodeFactory& f, Lengths& lengths, States& states, std::optional<int64_t> chunk_units)
      : f_(f), lengths_(lengths), states_(states), chunk_units_(chunk_units) {}

  /// The steps of each chunk of the sequence, if it pays to read it from a ring at these delays.
  std::optional<int64_t> chunk_steps_if_suited(const Sequence& sequence, const Ints& delays);
  /// The chunk at each of the delays, one after the other along its axis. They must suit a ring.
  Value read(const std::string& owner, const Sequence& sequence, const Ints& delays);

  /// Adds the rings to the states. `position` counts the units before this chunk.
  void finish(const Value& position);

 private:
  struct Ring {
    std::string owner;
    Sequence sequence;
    std::map<Ints, Value> readers_by_delays;
  };

  void build(const Ring& ring, const Value& position);

  NodeFactory& f_;
  Lengths& lengths_;
  States& states_;
  std::optional<int64_t> chunk_units_;
  std::map<std::string, Ring> rings_by_chunk_;
};

}  // namespace scanify::stream
