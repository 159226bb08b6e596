#pragma once

#include "src/runtime/feeds.hpp"

namespace scanify {

/// Both models on one set of inputs.
struct Run {
  Trial trial;
  NamedTensors feeds;
  std::string sizes;  // Of the feeds, as messages show them.
  NamedLists wanted;
  NamedLists got;
  NamedLists on_other_inputs;       // The original's outputs for other values of the same sizes.
  NamedLists with_layers_replaced;  // The original's outputs if its layers give what the second model's gave.
};

}  // namespace scanify
