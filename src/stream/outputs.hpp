#pragma once

#include "src/stream/flow.hpp"

namespace scanify::stream {

/// Makes each output of the model give the steps of this chunk and no others, and declares it so. Returns how to join
/// them. Fails on one that the chunks would not join to.
StreamReport finish_outputs(Flow& flow);

/// Adds the outputs of the recurrences to a report, as far as their chunks can be joined as they are.
StreamReport with_outputs_of_layers(StreamReport report, Flow& flow);

}  // namespace scanify::stream
