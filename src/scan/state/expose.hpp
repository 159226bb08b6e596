#pragma once

#include "src/scan/stateful.hpp"

namespace scanify {

/// A state that the caller is to feed and to get back.
struct ExposedState {
  std::string name;  // As in `OuterState`.
  ValueInfoProto input;
  ValueInfoProto output;
  std::optional<Tensor> start;  // A learned constant, which stays as the input's default.
};

/// Makes the recurrence read each of its states from a new input, and hand it to a new output. Their names start with
/// `label`. Gives one entry for each state, or a single reason that holds for all.
std::vector<OrDeclined<ExposedState>> expose_states(Stateful& recurrence, const std::string& label, NodeFactory& f);

/// What the names of a state's input and output start with, such as "encoder_lstm_h_".
std::string stem_of_state(const std::string& label, const std::string& state);

/// Declares a value, naming its free dimensions as the model's inputs do.
ValueInfoProto declare_like_inputs(const std::string& name, const Fact& fact, Scope& scope);

/// Once the patch is applied.
void add_to_signature(const ExposedState& state, Model& model);

}  // namespace scanify
