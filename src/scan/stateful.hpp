#pragma once

#include "onnx_rewrite/factory/node_factory.hpp"
#include "src/common.hpp"

namespace scanify {

/// A state as the model around the recurrence sees it. A layer's h is [1, N, H] there, and [N, H] in its Scan.
struct OuterState {
  std::string name;  // "h", "c", or what a Scan or a Loop calls it.
  Fact fact;
  std::string start;  // The value that it starts from; empty for zeros.
};

/// What it takes to run a recurrence piece by piece. A Scan has it, and so has a layer that stays native.
class Stateful {
 public:
  /// Why pieces would not give what the whole gives, even with the states carried.
  virtual Obstacle why_not_streamable(Scope& scope) const = 0;
  virtual std::vector<OuterState> outer_states() const = 0;
  /// Starts a state from `start`, and returns its value after the last step. Both are as in `OuterState`, but with
  /// `broadcasts` an axis of `start` may have size 1.
  virtual Value set_initial_state(size_t state, const Value& start, bool broadcasts, NodeFactory& f) = 0;

 protected:
  ~Stateful() = default;
};

}  // namespace scanify
