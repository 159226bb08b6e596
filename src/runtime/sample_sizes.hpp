#pragma once

#include "src/runtime/feeds.hpp"
#include "src/runtime/session.hpp"

namespace scanify {

bool has_finite_number(const NamedLists& outputs);

/// The trial for the inputs that are made up beside the samples: the first in which the model runs and gives a finite
/// number. If there is none, the runs themselves tell why.
Trial trial_for_samples(Session& session, const Feeder& feeder);

}  // namespace scanify
