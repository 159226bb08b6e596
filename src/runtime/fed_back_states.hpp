#pragma once

#include "src/runtime/runtime.hpp"

namespace scanify {

/// Hands the states of one model from each call to the next. A call whose number does not follow that of the call
/// before starts anew, from the states in its own feeds.
class FedBackStates {
 public:
  explicit FedBackStates(Carried pairs) : pairs_(std::move(pairs)) {}

  NamedTensors added_to(NamedTensors feeds, int64_t call) const {
    if (call != next_call_) return feeds;
    for (const auto& [input, state] : states_) feeds.insert_or_assign(input, state);
    return feeds;
  }

  void keep(const NamedLists& outputs, int64_t call) {
    next_call_ = call + 1;
    for (const auto& [output, input] : pairs_) states_.insert_or_assign(input, outputs.at(output).at(0));
  }

 private:
  Carried pairs_;
  NamedTensors states_;  // The key is the name of the input.
  int64_t next_call_ = 0;
};

}  // namespace scanify
