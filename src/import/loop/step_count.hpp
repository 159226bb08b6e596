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

/// Fails unless the Loop runs exactly `length` steps, which is a number or a symbol, whenever that is not 0.
void prove_step_count(const LoopControl& control, const Size& length, const Counters& counters, Scope& body);

/// The values that hold a symbol, and decide when the Loop ends.
std::set<std::string> free_bounds(const LoopControl& control, Scope& body);

}  // namespace scanify
