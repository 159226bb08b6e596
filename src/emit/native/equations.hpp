// Whether the formulas of new states are those of an RNN, a GRU or an LSTM.
#pragma once

#include "src/emit/native/formulas.hpp"
#include "src/import/layer/layer.hpp"

namespace scanify::native {

/// The terms of what feeds a gate. The first two are sums of `Weighted`, and the others of numbers and `Outer` vectors.
struct GateTerms {
  Polynomial input;
  Polynomial recurrent;
  Polynomial bias;
  Polynomial recurrent_bias;
  Polynomial peephole;
};

/// These are the equations of one direction of a layer.
struct Equations {
  Layer layer;                   // Only its cell and its attributes.
  std::vector<GateTerms> gates;  // They are in the specification's order.
};

/// A state before and after a step.
struct Update {
  Polynomial old;
  Polynomial next;
};

std::optional<Equations> as_rnn(const Update& h, const Formulas& formulas);
std::optional<Equations> as_gru(const Update& h, const Formulas& formulas);
std::optional<Equations> as_lstm(const Update& h, const Update& c, const Formulas& formulas);

}  // namespace scanify::native
