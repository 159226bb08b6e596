#pragma once

#include "scanify/report.hpp"
#include "src/verify/session.hpp"
#include "src/verify/survey.hpp"

namespace scanify {

/// A model, and the same with its states exposed.
struct Streaming {
  const Session& whole;
  const Survey& survey;  // Of the whole one, with its sizes still free.
  const Session& piecewise;
  const std::vector<StateReport>& states;
};

/// Says how two pieces in turn compare with both at once. `first` holds the states to start from, and `other` new
/// values for the second piece. A difference is no fault of the conversion, since other layers may look across the cut.
std::string note_on_pieces(const Streaming& models, const NamedTensors& first, const NamedTensors& other,
                           const std::vector<OutputReport>& tolerances);

}  // namespace scanify
