#pragma once

#include <set>

#include "src/import/loop/counters.hpp"

namespace scanify {

/// What decides when a Loop ends. An empty name is an absent operand.
struct LoopControl {
  std::string trip_count;
  std::string entry_condition;
  std::string incoming_condition;  // In the body, where it is always true.
  std::string outgoing_condition;
};

/// Declines unless the Loop runs exactly `length` steps, whenever that is not 0.
Obstacle prove_step_count(const LoopControl& control, const Size& length, const Counters& counters, Scope& body);

/// It gives nothing unless the Loop runs the same number of steps in every run, and at least one.
std::optional<int64_t> fixed_step_count(const LoopControl& control, const Counters& counters, Scope& body);

/// The values that hold a symbolic size, and decide when the Loop ends. Only for a Loop whose count was proved.
std::set<std::string> symbolic_bounds(const LoopControl& control, Scope& body);

}  // namespace scanify
