// The states that a model has of its own: an output that the caller feeds back as an input of the next call.

#pragma once

#include "src/import/calls.hpp"
#include "src/state/states.hpp"

namespace scanify {

/// What inference finds, and what the output declares where that finds nothing.
Fact fact_of_output(const ValueInfoProto& output, Scope& scope);

/// Whether the types are equal, and nothing that is known of the shapes differs.
bool may_be_fed_back(const Fact& input, const Fact& output);

/// Fails, and names the pair, unless each output can be fed back as its input.
void require_fitting_pairs(const StatePairs& pairs, Editor& editor);

/// Puts the model's own states before those that were added to it.
std::vector<CarriedState> with_own_states(const std::vector<CarriedState>& added, const StatePairs& pairs,
                                          const Model& model);

}  // namespace scanify
