#pragma once

#include "src/runtime/feeds.hpp"

namespace scanify {

/// Both models on one set of inputs.
struct Run {
  Trial trial;
  std::optional<int64_t> sample;  // Its number, if the inputs are one of the user's samples.
  NamedTensors feeds;
  std::string label;  // Of the feeds, as messages show them.
  NamedLists wanted;
  NamedLists got;
};

}  // namespace scanify
