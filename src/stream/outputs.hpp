#pragma once

#include "src/stream/flow.hpp"

namespace scanify::stream {

/// Makes each output of the model give the steps of this chunk and no others, and declares it so. Returns their time
/// axes. Fails on one that the chunks would not join to.
std::map<std::string, std::optional<int64_t>> finish_outputs(Flow& flow, const std::string& dim_name);

}  // namespace scanify::stream
