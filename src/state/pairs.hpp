// The states that a model has of its own: an output that the caller feeds back as an input of the next call.

#pragma once

#include "src/import/calls.hpp"
#include "src/state/states.hpp"

namespace scanify {

/// Fails, and names the pair, unless each output can be fed back as its input.
void require_fitting_pairs(const StatePairs& pairs, Editor& editor);

/// The flags that name the pairs which may be the model's states, such as "--state h=h_next". It is empty if none may.
/// `no_states` are inputs that are known to be none.
std::string offer_of_pairs(Scope& scope, const NameSet& no_states = {});

/// Puts the model's own states before those that were added to it.
std::vector<CarriedState> with_own_states(const std::vector<CarriedState>& added, const StatePairs& pairs,
                                          const Model& model);

}  // namespace scanify
