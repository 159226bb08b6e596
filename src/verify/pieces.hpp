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

/// Records how two pieces in turn compare with both at once, by the tolerances of the result's outputs. `first` holds
/// the states to start from, and `other` new values for the second piece. A difference is no failure of the conversion,
/// since other layers may look across the cut.
void compare_pieces(const Streaming& models, const NamedTensors& first, const NamedTensors& other,
                    Verification& result);

}  // namespace scanify
