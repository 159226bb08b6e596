// Models of one step a call, and what many calls of them give.
#pragma once

#include "tests/support/support.hpp"

namespace scanify {

/// Random values for the model's inputs. A dynamic dimension is 3, and an integer is from 0 to 3.
NamedTensors random_feeds(const ModelProto& model);

/// Each output NAME_next is fed back as the input NAME.
Options with_own_states(const ModelProto& model, Options options = {});

/// Converts the model with --sequence, and checks that it gives what 1, 2 and 9 calls of the model give.
Converted check_calls(const ModelProto& model, Options options = {});

}  // namespace scanify
