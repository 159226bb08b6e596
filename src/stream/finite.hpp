#pragma once

#include "src/stream/flow.hpp"

namespace scanify::stream {

/// Whether the node is known to give finite results for any moderate steps, such as zeros. A Log or a Div is not.
bool keeps_values_finite(const NodeProto& node, Flow& flow);

}  // namespace scanify::stream
